package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Host is the inside of a join.Host: it runs a join on a store and timers that another system keeps.
type Host struct {
	call     *Call
	schedule func(context.Context, Key, watermark.Timer) error
	closed   operator.Closed
}

// NewHost returns a Host on which what had closed earlier stays closed.
func NewHost(
	c *Call, store Store, schedule func(context.Context, Key, watermark.Timer) error, closed operator.Closed,
) Host {
	h := Host{c, schedule, closed}
	c.store, c.ListsTimers = store, true
	c.SetWatermark(c.def.Config, window.Min, h.closed)
	return h
}

// begin readies the Call for an event or a timer at a watermark. It reports false if the key equals nothing.
func (h *Host) begin(ctx context.Context, w window.Time, key Key) bool {
	c := h.call
	if c.Watermark() != w {
		c.SetWatermark(c.def.Config, w, h.closed)
	}
	c.Ctx, c.Timers, c.Stopped, c.err = ctx, c.Timers[:0], false, nil
	c.held.Discard() // the last call may have failed
	key = c.lookupKey(key)
	if key != nil {
		c.setKey(key)
	}
	return key != nil
}

// OnEvent saves the key's state, schedules its timers and emits the event's results, in that order.
func (h *Host) OnEvent(
	ctx context.Context, w window.Time, side window.Side, key Key, t window.Time, row operator.Row,
) (verdict.Verdict, error) {
	c := h.call
	if !h.begin(ctx, w, key) {
		return verdict.Outside, nil
	}
	if v, err := c.def.Config.Admit(&c.Call, side, t); v != verdict.Accepted {
		return v, err
	}
	switch outcome, err := c.addStored(unknown, side, row); {
	case outcome&operator.Full != 0 || errors.Is(err, state.ErrFull):
		return verdict.Overflow, nil
	case err != nil:
		return 0, err
	}
	for _, timer := range c.Timers {
		if err := h.schedule(ctx, c.Key, timer); err != nil {
			return 0, fmt.Errorf("join: schedule timer: %w", err)
		}
	}
	if err := c.release(); err != nil {
		return 0, err
	}
	return verdict.Accepted, nil
}

// OnTimer closes whatever of the key is due by at.
func (h *Host) OnTimer(ctx context.Context, w window.Time, key Key, at window.Time) (err error) {
	if h.begin(ctx, w, key) {
		_, _, err = h.call.fireStored(unknown, at)
	}
	return err
}
