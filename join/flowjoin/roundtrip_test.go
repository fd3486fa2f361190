package flowjoin_test

import (
	"testing"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/window"
)

// A masked is a string whose methods were written for logs.
type masked string

func (masked) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (m *masked) UnmarshalText(b []byte) error { *m = masked(b); return nil }

func TestColumnThatWouldComeBackChangedIsNotWritten(t *testing.T) {
	type accumulator struct {
		Tokens []masked       `yson:"tokens"`
		Counts map[string]any `yson:"counts"`
	}
	set := func(acc *accumulator, n note) {
		*acc = map[string]accumulator{
			"whole":  {[]masked{"***"}, map[string]any{"n": int64(1), "list": []any{"a", 1.5}}},
			"masked": {Tokens: []masked{"hunter2"}},
			"int":    {Counts: map[string]any{"n": 1}},
		}[n.Text]
	}
	rule := join.Fold(set, set, func(join.At[key], accumulator) (text, bool) { return text{}, true })
	j := join.Must(join.New(deadline, rule.Anchor(func(key) window.Time { return window.Unix(100) }), nil))
	w := start(must(newFunction(rows, flowjoin.Fixed(j))), config(key{}, note{}, note{}, text{}, accumulator{}))
	for _, value := range []string{"whole", "masked", "int"} {
		w.Send("left", 101, note{value, value})
	}
	run(t, w)
	same(t, len(w.State(rows.name)), 1)
	same(t, len(outputs[flowjoin.Rejection](w, "rejected")), 2)
}
