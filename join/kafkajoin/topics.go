package kafkajoin

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Decoder reads an event's key, time and row from a record. If it fails or panics, the record is rejected. It is
// called from several goroutines at once. It must not change the record or keep it, though the row may point into its
// bytes.
type Decoder[K comparable, T any] func(r *kgo.Record) (K, window.Time, T, error)

// ErrSkip is what a [Decoder] returns for a record that is sound but is no event of this join. The record is not
// rejected, and the time returned with it moves the watermark, so heartbeats can keep a quiet topic's time going.
// Return window.Min for a record that has no time. An [Encoder] returns it to drop a result.
var ErrSkip = errors.New("kafkajoin: skip this record")

// An Input is some topics and their Decoder, from [From] or [FromTable], or the [join.Results] of a join of such
// inputs. Its Disorder, IdleAfter and FutureGuard take the place of the Config's, for its topics.
type Input[K comparable, T any] = join.Input[K, T]

// From returns the input that reads the topics. One topic may feed several inputs.
//
// As the table of a [window.Lookup] or a [window.Table], it is read to its end before the streams, unless it has a
// Disorder of its own. A record with a null value is then a delete. decode must return a row for which the rule's
// Deletes is true, or the record is rejected: see [DecodeJSONTable].
func From[K comparable, T any](decode Decoder[K, T], topics ...string) (in Input[K, T]) {
	if decode == nil {
		return in
	}
	stage.Set(&in, &stage.Input{
		Kind: stage.Topics, KeyType: reflect.TypeFor[K](), RowType: reflect.TypeFor[T](),
		Source: &topicSource{
			topics: slices.Sorted(slices.Values(topics)),
			decode: func(r *kgo.Record, key, row unsafe.Pointer) (at window.Time, err error) {
				*(*K)(key), at, *(*T)(row), err = decode(r)
				return at, err
			},
			move: func(to, from *stage.Event) { *(*K)(to.Key), *(*T)(to.Row) = *(*K)(from.Key), *(*T)(from.Row) },
			deletes: func(j any, row unsafe.Pointer) bool {
				return j.(interface{ Deletes(T) bool }).Deletes(*(*T)(row))
			},
			hash: func(seed maphash.Seed, key unsafe.Pointer) uint64 { return maphash.Comparable(seed, *(*K)(key)) },
		},
	})
	return in
}

// A topicSource is the stage.Source of From.
type topicSource struct {
	topics  []string // sorted
	decode  func(r *kgo.Record, key, row unsafe.Pointer) (window.Time, error)
	move    func(to, from *stage.Event)
	deletes func(j any, row unsafe.Pointer) bool
	hash    func(maphash.Seed, unsafe.Pointer) uint64
}

func (s *topicSource) Name() string { return strings.Join(s.topics, ",") }

// FromTable returns the input that reads a table's changes in any format: the record's key is the row's key,
// its timestamp is the version's time, and a null value is a delete. A delete becomes a nil row, so the
// rule needs Deletes(func(row *T) bool { return row == nil }).
func FromTable[K comparable, T any](key func([]byte) (K, error), value func([]byte) (T, error),
	topics ...string,
) Input[K, *T] {
	if key == nil || value == nil {
		return From[K, *T](nil, topics...)
	}
	return From(func(r *kgo.Record) (K, window.Time, *T, error) {
		k, err := key(r.Key)
		if err != nil || r.Value == nil {
			return k, window.At(r.Timestamp), nil, err
		}
		row, err := value(r.Value)
		return k, window.At(r.Timestamp), &row, err
	}, topics...)
}

// DecodeJSON returns the Decoder of records whose values are JSON, where stamp reads a row's key and time.
// It rejects a row whose key is the empty string, or a zero struct that has one, as that is what a missing field gives.
func DecodeJSON[K comparable, T any](stamp func(T) (K, window.Time)) Decoder[K, T] {
	if stamp == nil {
		return nil
	}
	var missing K
	textual := feed.IsText(reflect.TypeFor[K]())
	return func(r *kgo.Record) (key K, t window.Time, row T, err error) {
		if err := unmarshal(r.Value, &row); err != nil {
			return key, t, row, err
		}
		key, t = stamp(row)
		if textual && key == missing {
			err = errEmptyKey
		}
		return key, t, row, err
	}
}

// DecodeJSONTable returns the Decoder of a table's changes in Kafka's usual form: the record's key is the row's key as
// text, its value is the row as JSON, and its timestamp is the version's time. A null value is a delete, and becomes
// the row deleted, of which the rule's Deletes must be true.
func DecodeJSONTable[T any](deleted T) Decoder[string, T] {
	return func(r *kgo.Record) (key string, t window.Time, row T, err error) {
		switch {
		case len(r.Key) == 0:
			err = errEmptyKey
		case r.Value == nil:
			row = deleted
		default:
			err = unmarshal(r.Value, &row)
		}
		return string(r.Key), window.At(r.Timestamp), row, err
	}
}

var errEmptyKey = errors.New("its key is empty")

func unmarshal(value []byte, row any) error {
	// A null would leave the row zero, or a nil pointer, and pass for an event.
	if value == nil || string(bytes.TrimSpace(value)) == "null" {
		return errors.New("the value is null")
	}
	return json.Unmarshal(value, row)
}

// An Encoder writes a result into a record. The record's Key and Value come empty but with room, so appending
// to them allocates nothing; both are copied afterwards. An empty Key is sent as null, and so is a nil Value.
// It may also set Headers, which are not copied, and Timestamp, which is otherwise the time of sending.
// Setting Topic sends the result to that topic, which must exist.
//
// [ErrSkip] drops the result. Any other error, or a panic, stops the run.
// It is called from several goroutines at once, and must not keep the record.
type Encoder[K comparable, Out any] func(r *kgo.Record, at join.At[K], out Out) error

// An Output is the topic for a join's results, with their Encoder. Get one from [To].
type Output[K comparable, Out any] struct {
	topic  string
	encode Encoder[K, Out]
}

// To returns the output that writes to the topic, which must exist.
func To[K comparable, Out any](encode Encoder[K, Out], topic string) Output[K, Out] {
	return Output[K, Out]{topic, encode}
}

// EncodeJSON returns the Encoder that writes a result as JSON, under the record key that key makes of the
// join's key. If key is nil, the records have none.
func EncodeJSON[Out any, K comparable](key func(K) string) Encoder[K, Out] {
	return func(r *kgo.Record, at join.At[K], out Out) (err error) {
		if key != nil {
			r.Key = append(r.Key, key(at.Key)...)
		}
		r.Value, err = json.Marshal(out)
		return err
	}
}
