package flowjoin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

type (
	digest []byte
	// mixed has a field of each kind that the SDK tells apart.
	mixed struct {
		ID       uint32     `yson:"id"`
		Signed   *int8      `yson:"signed"`
		Unsigned uint       `yson:"unsigned"`
		Float    float32    `yson:"float"`
		Flag     bool       `yson:"flag"`
		Text     string     `yson:"text"`
		Bytes    []byte     `yson:"bytes"`
		Digest   digest     `yson:"digest"`
		At       *time.Time `yson:"at"`
		List     []int64    `yson:"list"`
	}
	smallKey struct {
		ID uint32 `yson:"id"`
	}
)

// mixedJoin keeps a key's last event as its state, and gives it as the result.
func mixedJoin() *join.Join[mixed, mixed, smallKey, mixed] {
	keep := func(acc *mixed, m mixed) { *acc = m }
	rule := join.Fold(keep, keep, func(_ join.At[smallKey], acc mixed) (mixed, bool) { return acc, true }).
		Anchor(func(smallKey) window.Time { return window.Unix(100) })
	return join.Must(join.New(deadline, rule, nil))
}

func mixedFunction(s flowjoin.Streams) *function {
	maker := flowjoin.Fixed(mixedJoin())
	return must(flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](s, rows.state, maker))
}

// mixedConfig has columns that fit a mixed, except that one column of one stream or table has the given type.
func mixedConfig(where, column string, t schema.Type) flowsim.Config {
	columns := func(of string) []schema.Column {
		var all []schema.Column
		for _, c := range strings.Fields("id:uint64 signed:int64 unsigned:timestamp float:double flag:boolean text:utf8 bytes:string digest:any at:any list:any") {
			name, typ, _ := strings.Cut(c, ":")
			if of == where && name == column {
				typ = string(t)
			}
			all = append(all, schema.Column{Name: name, Type: schema.Type(typ)})
		}
		return all
	}
	c := notes()
	c.Spec.GroupBy = append(c.Spec.GroupBy[:1], columns("key")[0])
	c.Tables["//rows"] = slices.Concat(c.Spec.GroupBy, columns("state"))
	delete(c.Spec.Managers, "/blobs")
	for i, s := range c.Streams[:3] {
		c.Streams[i].Schema = flow.NewSchema(schema.Schema{Columns: columns(s.ID)})
	}
	return c
}

// The first batch has one left event, all null and late. It reads no cell, touches no state and gives no result.
func TestFirstBatchChecksTypes(t *testing.T) {
	fn := mixedFunction(streams)
	first := func(c flowsim.Config) error {
		w := start(fn, c)
		w.Advance(500)
		w.Send("left", 1, map[string]any{})
		return w.Run()
	}
	same(t, first(mixedConfig("", "", "")), nil)
	for where, subject := range map[string]string{"left": "stream left", "right": "stream right", "out": "stream out", "state": "state /rows"} {
		for _, tc := range []struct {
			column string
			typ    schema.Type
			want   string
		}{
			{"signed", schema.TypeUint64, "holds uint64, and the field of flowjoin_test.mixed for it is of type int8"},
			{"unsigned", schema.TypeInt32, "holds int64"},
			{"float", schema.TypeInt64, "holds int64"},
			{"flag", schema.TypeBytes, "holds string"},
			{"text", schema.TypeBoolean, "holds boolean"},
			{"bytes", schema.TypeFloat64, "holds double"},
			{"list", schema.TypeBytes, "holds string"},
			{"at", schema.TypeBytes, "holds string, and the field of flowjoin_test.mixed for it is of type time.Time"},
			{"at", schema.TypeTimestamp, "holds uint64"},
		} {
			refused(t, first(mixedConfig(where, tc.column, tc.typ)), fmt.Sprintf("%s: column %q %s", subject, tc.column, tc.want))
		}
		same(t, first(mixedConfig(where, "text", schema.TypeAny)), nil)
	}
	// The SDK reads a string into a named slice of bytes, and cannot write one.
	same(t, first(mixedConfig("left", "digest", schema.TypeBytes)), nil)
	refused(t, first(mixedConfig("out", "digest", schema.TypeBytes)), "of type flowjoin_test.digest")
	refused(t, first(mixedConfig("key", "id", schema.TypeInt64)), `group_by_schema: column "id" holds int64`)

	// A row function checks too, however often Flow tries.
	byRow := must(flowsim.New(flow.NewRowComputation("join", fn), mixedConfig("out", "flag", schema.TypeBytes)))
	byRow.Send("left", 100, map[string]any{})
	refused(t, byRow.Run(), `stream out: column "flag"`)

	c := notes()
	c.Tables["//blobs"][2].Type = schema.TypeAny
	w := start(must(newFunction(column, flowjoin.Fixed(concat(tenSeconds, nil)))), c)
	w.Advance(500)
	w.Send("left", 1, note{})
	refused(t, w.Run(), `state /blobs: column "blob" must be of type string`)
}

func TestEventThatDoesNotDecode(t *testing.T) {
	bad := []struct {
		row   map[string]any
		cause string
	}{
		{map[string]any{"id": uint64(1), "signed": int64(300), "text": "kept", "flag": true}, `column "signed"`},
		{map[string]any{"id": uint64(1), "list": []any{"x"}, "float": 0.5}, `column "list"`},
		{map[string]any{"id": uint64(1), "at": "noon"}, `column "at"`},
		{map[string]any{"id": uint64(1 << 40)}, `its key: flow: column "id"`},
	}
	fn := mixedFunction(streams)
	var told []string
	fn.OnRejected = func(_ context.Context, r flowjoin.Rejection) { told = append(told, r.ID) }
	w := start(fn, mixedConfig("", "", ""))
	w.Send("left", 100, map[string]any{"id": uint64(1), "text": "before"})
	var ids []string
	for _, b := range bad {
		ids = append(ids, w.Send("right", 101, b.row))
	}
	w.Send("left", 100, map[string]any{"id": uint64(2), "text": "after"})
	drain(t, w, rows)
	same(t, slices.Sorted(slices.Values(texts(w))), []string{"after", "before"})
	same(t, slices.Sorted(slices.Values(told)), ids)
	same(t, fn.Stats(), flowjoin.Stats{Left: join.Verdicts{Accepted: 2}, Results: 2, Timers: 2, Malformed: 4})

	got := outputs[flowjoin.Rejection](w, "rejected")
	same(t, len(got), len(bad))
	for _, r := range got {
		b := bad[slices.Index(ids, r.ID)]
		contains(t, r.Cause(), b.cause)
		delete(r.Row, "$cause")
		same(t, r.Key["id"], b.row["id"])
		r.Key = nil
		same(t, r, flowjoin.Rejection{Stream: "right", ID: r.ID, Verdict: "malformed", EventTime: 101, Row: b.row})
	}

	// With no stream to take it, the event must not be lost.
	without := streams
	without.Rejected = ""
	for _, b := range bad {
		w = start(mixedFunction(without), mixedConfig("", "", ""))
		w.Send("right", 101, b.row)
		refused(t, w.Run(), b.cause)
		refused(t, w.Run(), "Streams.Rejected")
	}
}

type (
	label string
	ratio float64
	truth bool
	loose struct {
		ID    label   `yson:"id"`
		Value any     `yson:"value"`
		Ratio ratio   `yson:"ratio"`
		Flag  truth   `yson:"flag"`
		Null  *int64  `yson:"null"`
		List  []int64 `yson:"list"`
	}
)

// startLoose starts a join that stores its left rows, and gives each one's value as text when it closes.
func startLoose(codecs *codec.Set) *flowsim.Worker {
	rule := join.Anti[note](func(_ join.At[key], l loose) text { return text{fmt.Sprint(yson.ValueOf(l.Value))} })
	j := join.Must(join.New(tenSeconds, rule, &join.Options{Codecs: codecs}))
	return start(must(newFunction(internal, flowjoin.Fixed(j))), config(key{}, loose{}, note{}, text{}, text{}))
}

func TestValueThatNeedsACodec(t *testing.T) {
	send := func(w *flowsim.Worker) (odd []string) {
		for i, value := range []string{"a", "<x=1>b", "c", "d", "<x=1>e"} {
			id := w.Send("left", uint64(1+i), map[string]any{"id": "k", "value": []byte(value)})
			if value[0] == '<' {
				odd = append(odd, id)
			}
		}
		drain(t, w, internal)
		return odd
	}
	w := startLoose(nil)
	odd := send(w)
	same(t, texts(w), []string{"a", "c", "d"})
	same(t, verdicts(w), map[string]string{odd[0]: "malformed", odd[1]: "malformed"})
	contains(t, outputs[flowjoin.Rejection](w, "rejected")[0].Cause(), "ValueWithAttrs")

	w = startLoose(codec.NewSet(codec.Dynamic[*yson.ValueWithAttrs]("attributed")))
	send(w)
	same(t, texts(w), []string{"a", "b", "c", "d", "e"})
}
