// Package onejoin is what .ci/instances compiles.
package onejoin

import (
	"context"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

type (
	Order   struct{ ID, Item string }
	Payment struct{ Cents int }
	Receipt struct{ Paid bool }
)

func Start(emit func(context.Context, join.At[string], Receipt) error) *join.Runner[Order, Payment, string, Receipt] {
	rule := join.LeftOuter(func(_ join.At[string], _ Order, p *Payment) Receipt { return Receipt{p != nil} })
	return join.NewRunner(join.Must(join.New(window.Interval{Upper: 10}, rule, nil)), emit)
}

// Open shows if a DB brings Pebble's generic code with it.
func Open(dir string) (*pebblestate.DB, error) { return pebblestate.Open(dir, nil) }
