package flowjoin_test

import (
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/schema"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim"
	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

type timedKey struct {
	key
	At time.Time `yson:"at"`
}

// startTimed starts a join whose result is its key's time. The key has the given columns after the hash.
func startTimed[K comparable](at func(K) time.Time, columns ...schema.Column) *flowsim.Worker {
	j := join.Must(join.New(tenSeconds, join.Inner(func(k join.At[K], _, _ text) text { return text{at(k.Key).String()} }), nil))
	c := notes()
	c.Spec.GroupBy, c.Spec.Managers = append(c.Spec.GroupBy[:1], columns...), nil
	for i := range c.Streams[:2] {
		c.Streams[i].Schema = flow.NewSchema(schema.Schema{Columns: append(columnsOf(text{}), columns...)})
	}
	return start(must(newFunction(internal, flowjoin.Fixed(j))), c)
}

func startTimedKey(at schema.Column) *flowsim.Worker {
	at.Name = "at"
	return startTimed(func(k timedKey) time.Time { return k.At }, columnsOf(key{})[0], at)
}

func TestTimeInAKey(t *testing.T) {
	instant := time.Date(2024, 4, 27, 16, 35, 0, 250_000_000, time.FixedZone("", 5*3600+45*60))
	for _, tc := range []struct {
		column schema.Column
		cell   any
		want   string
	}{
		{schema.Column{Type: schema.TypeTimestamp}, uint64(instant.UnixMicro()), "2024-04-27 10:50:00.25 +0000 UTC"},
		{schema.Column{ComplexType: schema.Optional{Item: schema.TypeDatetime}}, uint64(instant.Unix()), "2024-04-27 10:50:00 +0000 UTC"},
		{schema.Column{ComplexType: schema.TypeDate}, uint64(instant.Unix() / 86400), "2024-04-27 00:00:00 +0000 UTC"},
		{schema.Column{Type: schema.TypeTimestamp}, nil, "0001-01-01 00:00:00 +0000 UTC"},
		{schema.Column{Type: schema.TypeAny}, "2024-04-27T10:50:00.25Z", "2024-04-27 10:50:00.25 +0000 UTC"},
		{schema.Column{Type: schema.TypeAny}, instant.UTC(), "2024-04-27 10:50:00.25 +0000 UTC"},
	} {
		tc.column.Name = "at"
		for _, w := range []*flowsim.Worker{startTimedKey(tc.column), startTimed(func(k time.Time) time.Time { return k }, tc.column)} {
			w.Send("left", 1, map[string]any{"at": tc.cell})
			run(t, w)
			w.Send("right", 1, map[string]any{"at": tc.cell})
			drain(t, w, internal)
			same(t, texts(w), []string{tc.want})
		}
	}

	// Flow would give each of these a state of its own, so they would miss their partners in silence.
	for _, cell := range []any{instant, "2024-04-27T10:50:00.250Z", "2024-04-27T10:50:00.25+00:00"} {
		w := startTimedKey(schema.Column{Type: schema.TypeAny})
		w.Send("left", 1, map[string]any{"id": "k", "at": cell})
		run(t, w)
		got := outputs[flowjoin.Rejection](w, "rejected")
		same(t, len(got), 1)
		contains(t, got[0].Cause(), `keeps apart from the same instant as "2024-04-27T10:50:00.25Z"`)
	}

	w := startTimedKey(schema.Column{Type: schema.TypeUint64})
	w.Send("left", 1, map[string]any{})
	refused(t, w.Run(), `column "at" is read into a time.Time, so its type must be timestamp, datetime, date or any`)
}
