package kafkajoin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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

// An Input is one side of a join: some topics and their Decoder. Get one from [From] or [FromTable].
type Input[K comparable, T any] struct {
	inputSettings
	decode Decoder[K, T]
}

type inputSettings struct {
	topics   []string
	disorder *time.Duration // nil for Config.Disorder
}

// Disorder returns a copy of the input that has this disorder in place of Config.Disorder.
//
// Under join.Options.FollowStream, give a table [window.Forever] if its versions are in no order of time, as those
// of a database's snapshot are. All that its topic holds is then read before the stream.
func (in Input[K, T]) Disorder(d time.Duration) Input[K, T] {
	in.disorder = &d
	return in
}

// From returns the input that reads the topics. One topic may feed both sides of a join.
//
// On the right side of a [window.Table], a record with a null value is a delete. decode must then return a row
// for which the rule's Deletes is true, or the record is rejected. [FromTable] does that for you.
func From[K comparable, T any](decode Decoder[K, T], topics ...string) Input[K, T] {
	return Input[K, T]{inputSettings{topics: slices.Clone(topics)}, decode}
}

// FromTable returns the input that reads a table's changes in Kafka's usual form: the record's key is the row's key,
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
	textual := hasString(reflect.TypeFor[K]())
	return func(r *kgo.Record) (key K, t window.Time, row T, err error) {
		// A null would leave the row zero, or a nil pointer, and pass for an event.
		if r.Value == nil || string(bytes.TrimSpace(r.Value)) == "null" {
			return key, t, row, errors.New("the value is null")
		}
		if err := json.Unmarshal(r.Value, &row); err != nil {
			return key, t, row, err
		}
		key, t = stamp(row)
		if textual && key == missing {
			err = errors.New("its key is empty")
		}
		return key, t, row, err
	}
}

func hasString(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if hasString(field.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.String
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

// An inputTopic is a topic that the join reads, and the sides that it feeds.
type inputTopic struct {
	name     string
	feeds    [2]bool // by window.Side
	disorder time.Duration
	table    bool // its records are a table's changes, so a delete that is missed leaves a row for ever
}

// inputTopics lists each input topic once. The order is the same in every Worker of a group.
func inputTopics(left, right inputSettings, usualDisorder time.Duration) ([]inputTopic, error) {
	var all []inputTopic
	for side, in := range [2]inputSettings{left, right} {
		disorder := usualDisorder
		if in.disorder != nil {
			disorder = *in.disorder
		}
		if len(in.topics) == 0 {
			return nil, fmt.Errorf("the %v input has no topic", window.Side(side))
		}
		if disorder < 0 {
			return nil, fmt.Errorf("the %v input's Disorder is %v, and must not be negative",
				window.Side(side), disorder)
		}
		for _, name := range slices.Sorted(slices.Values(in.topics)) {
			i := slices.IndexFunc(all, func(t inputTopic) bool { return t.name == name })
			if i < 0 {
				i, all = len(all), append(all, inputTopic{name: name})
			}
			if all[i].feeds[side] {
				return nil, fmt.Errorf("the %v input names the topic %q twice", window.Side(side), name)
			}
			all[i].feeds[side], all[i].disorder = true, max(all[i].disorder, disorder)
		}
	}
	return all, nil
}

// checkTopicNames refuses a name that Kafka would, and a topic with two jobs.
func checkTopicNames(inputs []inputTopic, output string, c *Config) error {
	type use struct{ topic, job string }
	uses := []use{{output, "the output"}, {c.Changelog, "the changelog"}}
	if c.Rejects != "" {
		uses = append(uses, use{c.Rejects, "the topic for rejects"})
	}
	for _, in := range inputs {
		uses = append(uses, use{in.name, "an input"})
	}
	jobs := map[string]string{}
	for _, u := range uses {
		if !legalTopic(u.topic) {
			return fmt.Errorf("%s is named %q, but a topic's name is 1 to 249 ASCII letters, digits, '.', '_' and '-'",
				u.job, u.topic)
		}
		if job, ok := jobs[u.topic]; ok {
			return fmt.Errorf("the topic %q is both %s and %s", u.topic, job, u.job)
		}
		jobs[u.topic] = u.job
	}
	return nil
}

func legalTopic(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && name != "." && name != ".." && len(name) <= 249 && strings.Trim(name, legal) == ""
}
