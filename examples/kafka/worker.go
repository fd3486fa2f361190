package main

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

func newWorker(c config) (*kafkajoin.Worker, error) {
	waitClick, err := clickjoin.New(c.wait)
	if err != nil {
		return nil, err
	}
	settings := c.Config(c.rejected)
	settings.Logger, settings.FollowClock = c.logger, c.followClock // nil is the default logger
	settings.MaxAhead = 24 * time.Hour                              // as in examples/waitclick
	return kafkajoin.New(waitClick,
		kafkajoin.From(kafkajoin.DecodeJSON(beforeTheEnd(clickjoin.Hit.Stamp)), c.hits),
		kafkajoin.From(kafkajoin.DecodeJSON(beforeTheEnd(clickjoin.Action.Stamp)), c.actions),
		kafkajoin.To(encodeJoined, c.out), settings)
}

// beforeTheEnd keeps a row's time short of the end of time, which milliseconds that are read as seconds would reach.
// Such a record is then rejected as future, which names its fault, and not as outside.
func beforeTheEnd[T any](stamp func(T) (clickjoin.Key, window.Time)) func(T) (clickjoin.Key, window.Time) {
	return func(row T) (clickjoin.Key, window.Time) {
		key, t := stamp(row)
		return key, min(t, window.Max-1)
	}
}

// encodeJoined differs from kafkajoin.EncodeJSON in that it leaves <, > and & in a payload unescaped.
func encodeJoined(r *kgo.Record, _ join.At[clickjoin.Key], j clickjoin.Joined) error {
	value := bytes.NewBuffer(r.Value)
	enc := json.NewEncoder(value)
	enc.SetEscapeHTML(false)
	err := enc.Encode(j)
	r.Key, r.Value = append(r.Key, j.HitID...), bytes.TrimSpace(value.Bytes())
	return err
}
