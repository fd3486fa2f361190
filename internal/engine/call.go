package engine

import (
	"context"
	"fmt"
	"math"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/window"
)

// A Call stands between an operator and the typed code in package join that makes and emits its results. Each Runner
// and each Host has one, which serves all its events and timers.
type Call struct {
	operator.Call
	Ctx context.Context
	Key Key // of the event or timer in progress
	// HoldLimit is how many results may be held back until the state is saved. With a store that may refuse an
	// event, all of an event's results must wait. Those of a timer need not, so that they take little memory.
	HoldLimit int
	Emitted   int64

	def      *Definition
	held     Held
	store    Store // the user's, or nil
	prepared Key   // scratch, for a key that is not plain
	err      error // from emit
}

// Held is the results that have been held back.
type Held interface {
	// Release emits them, until the Call is stopped, and forgets them.
	Release()
	// Discard forgets them.
	Discard()
}

// The values of Call.HoldLimit, beside 0.
const (
	HoldSome = 4096
	holdAll  = math.MaxInt
)

// Init readies the zero Call.
func (c *Call) Init(d *Definition, emit operator.Emit, held Held) {
	c.def, c.Emit, c.held, c.Exact = d, emit, held, d.Config.Exact
	if !d.Keys.plain {
		c.prepared = d.Keys.New()
	}
	c.SetWatermark(d.Config, window.Min, operator.NothingClosed())
}

// EmitFailed stops the Call, because the user's emit function has returned an error.
func (c *Call) EmitFailed(err error) { c.err, c.Stopped = fmt.Errorf("join: emit: %w", err), true }

// lookupKey returns a key in the form in which it is looked up, or nil if it equals nothing. The result is valid until
// the next call.
func (c *Call) lookupKey(key Key) Key {
	switch {
	case c.prepared == nil:
		return key
	case c.def.Keys.prepare(c.prepared, key):
		return c.prepared
	}
	return nil
}

// setKey makes key that of the results to come.
func (c *Call) setKey(key Key) {
	c.Key = key
	if anchor := c.def.Rule.Anchor; anchor != nil {
		c.Anchor = anchor(key)
	}
}

// release emits the results that have been held back.
func (c *Call) release() error {
	c.held.Release()
	return c.err
}

func verdictOf(outcome operator.Outcome) verdict.Verdict {
	if outcome&operator.Full != 0 {
		return verdict.Overflow
	}
	return verdict.Accepted
}
