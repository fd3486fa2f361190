package kafkajoin

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/window"
)

var errNoTimestamp = errors.New("its time is the record's timestamp, which is -1 and so means that it has none")

// guarded returns the Decoder that fails where d panics.
func (d Decoder[K, T]) guarded() Decoder[K, T] {
	return func(r *kgo.Record) (key K, at window.Time, row T, err error) {
		defer recoverInto(&err)
		return d(r)
	}
}

// timed returns the Decoder that fails where d takes the time from a record that has no timestamp. It is for
// each input whose times the join uses.
func (d Decoder[K, T]) timed() Decoder[K, T] {
	return func(r *kgo.Record) (K, window.Time, T, error) {
		key, at, row, err := d(r)
		// d may have rounded the timestamp down to a second.
		if err == nil && at < 0 && at >= window.Time(-time.Second) && r.Timestamp.UnixMilli() == -1 {
			err = errNoTimestamp
		}
		return key, at, row, err
	}
}
