package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/stage"
)

// A writer encodes the results of one Outlet for one task, and adds them to its transaction.
type writer struct {
	task    *task
	topic   string
	results *stage.Input
	encode  func(*kgo.Record, *stage.Event) error

	scratch    kgo.Record // what the Encoder writes into
	key, value []byte     // the room that it gets

	lastTopic string // where the last result went, which spares looking up its limit
	lastLimit sizeLimit
}

func newWriter(t *task, topic string, results *stage.Input, encode func(*kgo.Record, *stage.Event) error) *writer {
	return &writer{
		task: t, topic: topic, results: results, encode: encode, key: make([]byte, 0, 256),
		value: make([]byte, 0, 4<<10),
	}
}

func (s *writer) write(ctx context.Context, result *stage.Event) error {
	t, r := s.task, &s.scratch
	*r = kgo.Record{Topic: s.topic, Key: s.key, Value: s.value}
	err := guard(func() error { return s.encode(r, result) })
	if errors.Is(err, ErrSkip) {
		t.tally.skippedResults++
		return nil
	}
	if r.Topic == "" {
		r.Topic = s.topic
	}
	if err == nil && r.Topic != s.lastTopic {
		s.lastTopic = r.Topic
		s.lastLimit, err = t.route(ctx, r.Topic)
	}
	if err != nil {
		return fmt.Errorf("encode the result of the key %v for the topic %q: %w", s.results.KeyOf(result), r.Topic, err)
	}
	if len(r.Key) == 0 {
		r.Key = nil
	}
	if err := s.lastLimit.check(r); err != nil {
		t.tally.oversizedResults++
		r.Key, r.Value = slices.Clone(r.Key), slices.Clone(r.Value)
		err = fmt.Errorf("the key is %v: %w", s.results.KeyOf(result), err)
		return t.reject(ctx, r, Reject{Result: true, Err: err})
	}
	// The Encoder may have put slices of its own there, so the room is never taken back from the record.
	if len(r.Value) > cap(s.value) {
		s.value = make([]byte, 0, 2*len(r.Value))
	}
	t.tally.results++
	return t.producer.send(ctx, r)
}

// route returns the size limit of a topic that an Encoder has chosen, or an error if results cannot go there.
func (c *cluster) route(ctx context.Context, topic string) (sizeLimit, error) {
	if err := c.checkTopicNames(topic); err != nil {
		return sizeLimit{}, err
	}
	if limit, known := c.limit(topic); known {
		return limit, nil
	}
	if _, err := c.describe(ctx, topic); errors.Is(err, errNoTopic) {
		return sizeLimit{}, err
	} else if err != nil {
		return sizeLimit{}, brokerError(err, "find it")
	}
	settings, err := c.readSettings(ctx, topic)
	if err != nil {
		return sizeLimit{}, err
	}
	return c.learnLimit(topic, settings), nil
}
