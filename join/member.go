package join

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"strings"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/operator"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

// A member is a Runner of any types, as Restore sees it.
type member interface {
	checkpoint.Runner
	// claim checks that the Runner can be restored, and keeps it busy until release.
	claim() error
	release(error)
	// describe returns the checkpoint's view of a part that has so many Runners like this one.
	describe(members int, onDisk bool) *checkpoint.Part
	codecs() *codec.Set
	// keyType is the same for the Runners of one join, and for no others.
	keyType() hashedType
}

// runnerMember keeps a member's methods out of the Runner's own.
type runnerMember[L, R any, K comparable, Out any] struct{ r *Runner[L, R, K, Out] }

func (m runnerMember[L, R, K, Out]) codecs() *codec.Set { return m.r.join.opts.Codecs }

func (m runnerMember[L, R, K, Out]) keyType() hashedType { return m.r.join.keys.wire }

func (m runnerMember[L, R, K, Out]) types() []storedType {
	return append([]storedType{m.r.join.keys.stored}, m.r.join.types...)
}

func (m runnerMember[L, R, K, Out]) claim() error {
	r := m.r
	used := r.verdicts != verdictCounts{} || r.engine != nil && max(r.inputs[window.Left], r.inputs[window.Right]) != window.Min
	if r.restored || used || errors.Is(r.err, errBusy) {
		return errors.New("join: restore: a Runner is named twice, or is not new")
	}
	if err := r.begin(); err != nil {
		return err
	}
	if err := checkTypes(m.types()); err != nil {
		r.err = err
		return err
	}
	return nil
}

func (m runnerMember[L, R, K, Out]) release(err error) { m.r.restored, m.r.err = true, err }

func (m runnerMember[L, R, K, Out]) describe(members int, onDisk bool) *checkpoint.Part {
	j, types := m.r.join, m.types()
	shardOf, _ := j.Sharder(members) // claim has checked the key's type
	var timers string
	if onDisk {
		timers = timerSettings(j.cfg)
		if members > 1 { // each shard has timer records of its own, so they also depend on how keys are hashed
			timers += strings.Join(j.keys.wire.HashMethods(), ", ")
		}
	}
	return &checkpoint.Part{
		Join: checkpoint.Join{
			Shape: uint8(j.cfg.Window.Shape()), Rule: j.rule.rule.Kind.String(), Window: describeWindow(j.cfg),
			Types: describeTypes(types), Timers: timers,
		},
		Reads: func(stored map[string][]string, version int) (_ map[string][]string, err error) {
			keep := map[string][]string{}
			for i := 0; i < len(types) && err == nil; i++ {
				keep[types[i].role], err = types[i].reads(stored[types[i].role], version)
			}
			return keep, err
		},
		Layouts: func(stored map[string][]string) wire.Layouts {
			layouts := wire.Layouts{}
			for _, t := range types {
				layouts.Add(t.wire.MatchLines(stored[t.role], 1))
			}
			return layouts
		},
		Route: func(stored *checkpoint.StoredKey) (int, error) {
			if members == 1 {
				return 0, nil
			}
			var key K
			if err := j.keys.wire.DecodeWith(stored.Key, stored.Version, stored.Layouts, &key); err != nil {
				return 0, err
			}
			return shardOf(key), nil
		},
	}
}

// describeWindow is for people who inspect a checkpoint. A user's window may hold anything, so only its type is given.
func describeWindow(cfg *operator.Config) string {
	text := fmt.Sprintf("%T", cfg.Window)
	if reflect.TypeOf(cfg.Window).PkgPath() == reflect.TypeFor[window.Span]().PkgPath() {
		text += fmt.Sprintf("%+v", cfg.Window)
	}
	if cfg.Grace != 0 {
		text += fmt.Sprintf(" with a grace of %v", cfg.Grace)
	}
	return text
}

// timerSettings returns a fingerprint of all that decides when a key is due. Timers that are stored under
// another are made again. A user's window is known by the spans that it gives a few events.
func timerSettings(cfg *operator.Config) string {
	h := fnv.New64a()
	fmt.Fprintln(h, describeWindow(cfg), cfg.Exact, cfg.History)
	for _, t := range []window.Time{0, window.Unix(1_000_000_007), window.Unix(1_700_000_003) + 123_456_789} {
		for _, side := range []window.Side{window.Left, window.Right} {
			fmt.Fprintln(h, cfg.Window.Assign(nil, window.Event{Side: side, Time: t, Anchor: t}))
		}
	}
	return fmt.Sprintf("%016x", h.Sum64())
}

func (m runnerMember[L, R, K, Out]) CanCache() bool { return m.r.engine.canCache() }

func (m runnerMember[L, R, K, Out]) Attach(seat checkpoint.Seat) {
	r := m.r
	r.closed = window.Time(seat.Closed)
	r.setInputs(window.Time(seat.Left), window.Time(seat.Right))
	r.call.SetWatermark(r.join.cfg, r.call.Watermark(), r.closed)
	shardOf, _ := r.join.Sharder(seat.Shards)
	r.engine.attach(seat, shardOf)
}

func (m runnerMember[L, R, K, Out]) Restore(ctx context.Context, key *checkpoint.StoredKey, moved bool) error {
	return m.r.engine.restore(ctx, key, moved)
}

func (m runnerMember[L, R, K, Out]) Resume(ctx context.Context) error {
	r := m.r
	if err := r.engine.resume(ctx); err != nil {
		return err
	}
	// Under a shorter window than before, some timers may be due already. They fire at the next Advance.
	r.fired = r.call.Watermark()
	if keys, _, earliest := r.engine.counts(); keys > 0 {
		r.fired = min(r.fired, earliest.Sub(1))
	}
	return nil
}

func (m runnerMember[L, R, K, Out]) Flush(ctx context.Context) ([]state.Record, checkpoint.Progress, error) {
	r := m.r
	if err := r.begin(); err != nil {
		return nil, checkpoint.Progress{}, err
	}
	records, progress, err := r.engine.flush(ctx)
	r.err = r.engine.space.Broken() // after any other error the Runner goes on
	progress.Left, progress.Right, progress.Closed = int64(r.inputs[window.Left]), int64(r.inputs[window.Right]), int64(r.call.Frontier())
	return records, progress, err
}
