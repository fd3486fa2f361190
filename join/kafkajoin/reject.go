package kafkajoin

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Reject is a record that did not count in the results, or a result that is too large for its topic.
// Config.OnReject gets it and may keep it. If nothing takes rejects, [Worker.Run] returns it as an error.
type Reject struct {
	// Record has its topic, partition and offset. If a join has refused the result of another, it has none of those,
	// and its value is that result as JSON.
	Record  *kgo.Record
	Stage   string // the name of the join that it was for
	Side    window.Side
	Verdict join.Verdict // why the join did not accept it, or 0 if Err is set
	Err     error        // why it did not decode or could not be sent, or nil
	// Result says that Record is a result as its Encoder wrote it. It then has a topic, but no offset and no Side.
	Result bool
}

// Error says where the record is, and why it was rejected.
func (r *Reject) Error() string {
	switch {
	case r.Result && r.Record != nil:
		return fmt.Sprintf("a result is too large for the topic %q: %v", r.Record.Topic, r.Err)
	case r.Err != nil:
		return fmt.Sprintf("%s does not decode: %v", locate(r.Record), r.Err)
	}
	return fmt.Sprintf("%s has the verdict %v in the join %q", locate(r.Record), r.Verdict, r.Stage)
}

func locate(r *kgo.Record) string {
	if r == nil {
		return "a record"
	}
	if r.Topic == "" {
		return fmt.Sprintf("a result with the key %s", r.Key)
	}
	return fmt.Sprintf("the record in topic %q, partition %d, offset %d", r.Topic, r.Partition, r.Offset)
}

// Unwrap returns Err.
func (r *Reject) Unwrap() error { return r.Err }

// reject hands a record that does not count to whatever takes such records.
func (t *task) reject(ctx context.Context, record *kgo.Record, why Reject) error {
	own := *record // a handler may keep it, and should not keep the whole batch
	why.Record = &own
	if t.config.Rejects == "" && t.config.OnReject == nil {
		return fmt.Errorf("%w, and neither Config.Rejects nor OnReject is set", &why)
	}
	if t.config.Rejects != "" {
		limit, _ := t.limit(t.config.Rejects)
		if err := t.producer.send(ctx, why.asRecord(t.config.Rejects, limit.bytes)); err != nil {
			return err
		}
	}
	if t.config.OnReject != nil {
		if err := guard(func() error { return t.config.OnReject(ctx, &why) }); err != nil {
			return fmt.Errorf("%s, and OnReject failed: %w", why.Error(), err)
		}
	}
	return nil
}

// asRecord returns what goes to the topic for rejects, in a batch of at most limit bytes. A record that
// is too large is cut short, because failing to send it would stop the run at the same place for ever.
func (r *Reject) asRecord(topic string, limit int) *kgo.Record {
	const maxError = 1 << 10
	var ours []kgo.RecordHeader
	add := func(name, value string) {
		ours = append(ours, kgo.RecordHeader{Key: "streamjoin-" + name, Value: []byte(value)})
	}
	in := r.Record
	add("topic", in.Topic)
	if !r.Result {
		add("partition", strconv.Itoa(int(in.Partition)))
		add("offset", strconv.FormatInt(in.Offset, 10))
		add("stage", r.Stage)
		add("side", r.Side.String())
	}
	switch {
	case r.Result:
		add("cause", "oversized")
	case r.Err != nil:
		add("cause", "undecodable")
	default:
		add("cause", r.Verdict.String())
	}
	if r.Err != nil {
		text := r.Err.Error()
		add("error", text[:min(len(text), maxError, limit/8)])
	}
	out := &kgo.Record{Topic: topic, Key: in.Key, Value: in.Value, Headers: slices.Concat(in.Headers, ours)}
	if batchedSize(out) > limit {
		add("truncated", "true")
		out.Key, out.Value = in.Key[:min(len(in.Key), limit/4)], in.Value[:min(len(in.Value), limit/4)]
		out.Headers = ours
	}
	return out
}
