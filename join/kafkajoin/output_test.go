package kafkajoin_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

// encodeSized writes a result whose right row is a number as so many random bytes, with the result as its key.
func encodeSized(r *kgo.Record, _ join.At[string], out string) error {
	size, err := strconv.Atoi(strings.Fields(out)[1])
	if err != nil {
		return kafkajoin.ErrSkip
	}
	r.Key, r.Value = []byte(out), make([]byte, size)
	_, _ = rand.Read(r.Value)
	return nil
}

func (r *rig) wantKeys(topic string, want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.Read(topic) {
		got = append(got, string(record.Key))
	}
	sameSet(r.t, topic, got, want)
}

func TestAnOversizedResultIsRejectedAndASkippedOneDropped(t *testing.T) {
	r := newRig(t, 1)
	r.encode = encodeSized
	var handled *kafkajoin.Reject
	r.config.OnReject = func(_ context.Context, reject *kafkajoin.Reject) error { handled = reject; return nil }
	r.send(r.left, 0, "a 1 l")
	r.send(r.right, 0, "a 1 10", "a 1 1500000", "a 1 unwanted", "a 1 20")
	if s := r.catchUp(); s.Results != 2 || s.OversizedResults != 1 || s.SkippedResults != 1 {
		t.Errorf("the figures are %+v", s)
	}
	r.wantKeys(r.out, "l 10", "l 20")
	r.wantKeys(r.config.Rejects, "l 1500000")
	if h := headers(r.Read(r.config.Rejects)[0]); h["streamjoin-cause"] != "oversized" || h["streamjoin-topic"] != r.out {
		t.Errorf("the headers are %v", h)
	}
	if !handled.Result || len(handled.Record.Value) != 1_500_000 {
		t.Errorf("the handler got %v", handled)
	}
	wantError(t, handled, r.out, "key is a", "max.message.bytes")
}

func TestEachTopicHasItsOwnLimit(t *testing.T) {
	r := newRig(t, 1)
	r.encode = encodeSized
	r.out, r.config.Rejects = r.Topic("large", 1, "max.message.bytes=6000000"), r.Topic("small", 1, "max.message.bytes=100000")
	r.send(r.left, 0, "a 1 l")
	r.send(r.right, 0, "a 1 200000", "a 1 5000000")
	r.send(r.right, 0, strings.Repeat("x", 60_000), strings.Repeat("y", 60_000), strings.Repeat("z", 110_000))
	r.catchUp()
	r.wantKeys(r.out, "l 200000", "l 5000000")
	if n := len(r.Read(r.config.Rejects)); n != 3 {
		t.Errorf("%d rejects", n)
	}

	r.config.Rejects, r.config.Client = "", append(r.config.Client, kgo.ProducerBatchMaxBytes(150_000))
	r.send(r.right, 0, "a 1 200001")
	r.start().fails(r.out, "kgo.ProducerBatchMaxBytes")
}

// Whatever passes the Worker's own check must pass franz-go's and the broker's, or it would stop the run.
func TestResultsAroundTheLimitAreSentOrRejected(t *testing.T) {
	r := newRig(t, 1)
	r.encode, r.out = encodeSized, r.Topic("small", 1, "max.message.bytes=20000")
	r.send(r.left, 0, "a 1 l")
	r.send(r.right, 0, numbered("a 1 198%02d", 100)...)
	r.send(r.right, 0, numbered("a 1 199%02d", 100)...)
	if s := r.catchUp(); s.Results < 50 || s.Results+s.OversizedResults != 200 {
		t.Errorf("the figures are %+v", s)
	}
}

func TestAnEncoderRoutesAResult(t *testing.T) {
	r := newRig(t, 1)
	other := r.Topic("other", 1, "max.message.bytes=3000000")
	topics := map[string]string{"l 2000000": other, "l 2": "", "l 4": r.Name("absent"), "l 5": r.config.Changelog}
	r.encode = func(record *kgo.Record, at join.At[string], out string) error {
		if topic, ok := topics[out]; ok {
			record.Topic = topic
		}
		return encodeSized(record, at, out)
	}
	r.send(r.left, 0, "a 1 l")
	r.send(r.right, 0, "a 1 1", "a 1 2000000", "a 1 2")
	r.catchUp()
	r.wantKeys(r.out, "l 1", "l 2")
	r.wantKeys(other, "l 2000000")

	r.send(r.right, 0, "a 1 4", "a 1 5")
	r.start().fails(r.Name("absent"), "does not exist")
	delete(topics, "l 4")
	r.start().fails("both the output and the changelog")
}

func TestADecoderThatPanicsRejectsItsRecord(t *testing.T) {
	r := newRig(t, 1)
	r.decode = func(record *kgo.Record) (string, window.Time, string, error) {
		_ = record.Value[4]
		return decode(record)
	}
	r.send(r.left, 0, "a", "a 1 l1")
	r.send(r.right, 0, "a 1 r1")
	r.catchUp()
	r.wantResults("l1 r1")
	r.wantRejects("undecodable: a")
	wantError(t, errors.New(headers(r.Read(r.config.Rejects)[0])["streamjoin-error"]), "panic", "out of range", "output_test.go")
}

func TestAPanicEndsTheRunWithItsPlace(t *testing.T) {
	t.Parallel()
	failOn := func(bad string) *testJoin {
		return join.Must(join.New(window.Interval{Upper: time.Second}, join.LeftOuter(func(_ join.At[string], l string, r *string) string {
			if r == nil && bad == "-" || r != nil && *r == bad {
				panic("no luck")
			}
			return l
		}), nil))
	}
	for name, spoil := range map[string]func(*rig) []string{
		"a rule": func(r *rig) []string {
			r.join = failOn("r2")
			return []string{"key second", r.right, "offset 1"}
		},
		"a rule, when a span closes": func(r *rig) []string {
			r.join = failOn("-")
			r.tick(0, 100)
			return nil
		},
		"an encoder": func(r *rig) []string {
			r.encode = func(*kgo.Record, join.At[string], string) error { panic("no luck") }
			return []string{"key first", r.right, "offset 0", r.out}
		},
		"a handler": func(r *rig) []string {
			r.config.OnReject = func(context.Context, *kafkajoin.Reject) error { panic("no luck") }
			r.send(r.left, 0, "junk")
			return []string{r.left, "offset 3"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.send(r.left, 0, "first 1 l1", "second 1 l2", "third 1 l3")
			r.catchUp()
			r.send(r.right, 0, "first 2 r1", "second 2 r2")
			want := append(spoil(r), "no luck", "output_test.go")
			r.start().fails(want...)
		})
	}
}

func TestDecodeJSONRefusesAnEmptyKey(t *testing.T) {
	type key struct {
		ID string
		N  int
	}
	record := &kgo.Record{Value: []byte(`{"other":"A"}`)}
	_, _, _, err := kafkajoin.DecodeJSON(func(o Order) (string, window.Time) { return o.ID, 0 })(record)
	wantError(t, err, "key is empty")
	_, _, _, err = kafkajoin.DecodeJSON(func(o Order) (key, window.Time) { return key{ID: o.ID}, 0 })(record)
	wantError(t, err, "key is empty")
	if _, _, _, err = kafkajoin.DecodeJSON(func(Order) (int, window.Time) { return 0, 0 })(record); err != nil {
		t.Errorf("the key 0 gives %v", err)
	}
}

// A fussy is a row of which one value cannot be stored.
type fussy struct{ name string }

func (f fussy) MarshalBinary() ([]byte, error) {
	if f.name == "unstorable" {
		return nil, errors.New("it has no bytes")
	}
	return []byte(f.name), nil
}

func (f *fussy) UnmarshalBinary(data []byte) error { f.name = string(data); return nil }

func TestARowThatCannotBeStoredIsRejectedWhenItArrives(t *testing.T) {
	r := newRig(t, 1)
	j := join.Must(join.New(window.Interval{Upper: time.Minute},
		join.Inner(func(_ join.At[string], l fussy, r string) string { return l.name + " " + r }), nil))
	left := kafkajoin.From(func(record *kgo.Record) (string, window.Time, fussy, error) {
		key, at, name, err := decode(record)
		return key, at, fussy{name}, err
	}, r.left)
	r.send(r.left, 0, "a 1 l1", "a 1 unstorable", "a 1 l2")
	r.send(r.right, 0, "a 2 r1")
	worker, err := kafkajoin.New(j, left, kafkajoin.From(decode, r.right), kafkajoin.To(encode, r.out), r.config)
	w := run(t, worker, err)
	r.settle(w)
	w.stop()
	r.wantResults("l1 r1", "l2 r1")
	r.wantKeys(r.config.Rejects, "a")
	wantError(t, errors.New(headers(r.Read(r.config.Rejects)[0])["streamjoin-error"]), "it has no bytes")
}
