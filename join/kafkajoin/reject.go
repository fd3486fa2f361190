package kafkajoin

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Reject is a record that did not count in the results. Config.OnReject gets it and may keep it.
// If nothing takes rejects, [Worker.Run] returns it as an error.
type Reject struct {
	Record  *kgo.Record // with its topic, partition and offset
	Side    window.Side
	Verdict join.Verdict // why the join did not accept it, or 0 if it did not decode
	Err     error        // why it did not decode, or nil
}

// Error says where the record is, and why it was rejected.
func (r *Reject) Error() string {
	where := "a record"
	if r.Record != nil {
		where = fmt.Sprintf("the record in topic %q, partition %d, offset %d", r.Record.Topic, r.Record.Partition, r.Record.Offset)
	}
	if r.Err != nil {
		return fmt.Sprintf("%s does not decode: %v", where, r.Err)
	}
	return fmt.Sprintf("%s has the verdict %v", where, r.Verdict)
}

// Unwrap returns Err.
func (r *Reject) Unwrap() error { return r.Err }

// asRecord returns what goes to the topic for rejects, in a batch of at most limit bytes. A record that
// is too large is cut short, because failing to send it would stop the run at the same place for ever.
func (r *Reject) asRecord(topic string, limit int) *kgo.Record {
	const maxError, overhead = 1 << 10, 4 << 10
	in := r.Record
	out := &kgo.Record{Topic: topic, Key: in.Key, Value: in.Value, Headers: slices.Clone(in.Headers)}
	add := func(name, value string) {
		out.Headers = append(out.Headers, kgo.RecordHeader{Key: "streamjoin-" + name, Value: []byte(value)})
	}
	size := overhead + len(in.Key) + len(in.Value)
	for _, h := range in.Headers {
		size += len(h.Key) + len(h.Value) + 10 // and their two lengths
	}
	if size > limit {
		out.Key, out.Value, out.Headers = in.Key[:min(len(in.Key), limit/4)], in.Value[:min(len(in.Value), limit/4)], nil
		add("truncated", "true")
	}
	add("topic", in.Topic)
	add("partition", strconv.Itoa(int(in.Partition)))
	add("offset", strconv.FormatInt(in.Offset, 10))
	add("side", r.Side.String())
	if r.Err == nil {
		add("cause", r.Verdict.String())
		return out
	}
	text := r.Err.Error()
	add("cause", "undecodable")
	add("error", text[:min(len(text), maxError)])
	return out
}
