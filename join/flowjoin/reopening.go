package flowjoin

import (
	"context"
	"errors"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

var errClosed = errors.New("the key has no state")

// guardReopening keeps a key with a deadline from opening a second time when its wait has changed. extraWait is how
// much longer the present wait is than the static spec's.
//
// A key that has closed looks like one that has had no event. So a key without a state may open only as long as no
// earlier wait can have closed it. For the dynamic spec, the static wait draws that line: no timer is set for
// an earlier time, and no key opens at a later one. For a release, the old wait is unknown, and so the line is the
// key's anchor, if that lies before NoGraceUntil. A key that has a state has not closed, and goes by the present wait.
func (b *batch[L, R, K, Out]) guardReopening(extraWait time.Duration) {
	b.timerDelay = max(-extraWait, 0)

	// Each line is given as the end, under the present wait, of the last span that may not open.
	closed, now := b.plan.join.Closed(b.joinHost), b.joinHost.Watermark
	line := now.Sub(b.plan.grace).Add(extraWait)
	if passed := min(now, b.noGraceUntil); passed != window.Min {
		line = max(line, passed.Add(b.plan.window.Lag()-1))
	}
	if line > closed {
		b.openKeysHost = join.NewHost(&b.store, b, b.emit)
		b.openKeysHost.Watermark = now
		b.openKeysHost.KeepClosed(closed)
		b.joinHost.KeepClosed(min(line, window.Max-1)) // a span without an end gives no second result
	}
}

// offerIfOpen gives the current event another chance, for which its key must have a state.
func (b *batch[L, R, K, Out]) offerIfOpen(ctx context.Context, key K, side window.Side) (join.Verdict, error) {
	b.store.onlyOpen = true
	verdict, err := b.offer(ctx, b.openKeysHost, key, side)
	b.store.onlyOpen = false
	if errors.Is(err, errClosed) {
		return join.Late, nil // loading is the join's first step, so it has changed nothing
	}
	return verdict, err
}
