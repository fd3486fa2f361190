package join_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// digits is a user's window: positive times meet if they have as many digits.
type digits struct{}

func (digits) Shape() window.Shape { return window.Buckets }
func (digits) Lag() time.Duration  { return 0 }
func (digits) Validate() error     { return nil }

func (digits) Assign(dst []window.Span, e window.Event) []window.Span {
	for start := window.Time(1); start <= e.Time && start < 1e18; start *= 10 {
		if e.Time < start*10 {
			dst = append(dst, window.Span{Start: start, End: start * 10})
		}
	}
	return dst
}

// A loggedScheduler is a user's scheduler that writes to its store's log.
type loggedScheduler struct{ *loggedStore }

func (s loggedScheduler) Schedule(_ context.Context, key string, t watermark.Timer) error {
	return s.call("Schedule", fmt.Sprintf("%s at %d hold %d", key, t.At, t.Hold))
}

func loggedHost(s *loggedStore) *join.Host[string, string] {
	return join.NewHost(s, loggedScheduler{s}, func(_ context.Context, _ textAt, out string) error { return s.call("Emit", out) })
}

func TestAllFourInterfacesCanBeAUsers(t *testing.T) {
	ctx, store := t.Context(), newLoggedStore()
	j := textJoinOf(digits{}, "left outer", &join.Options{Filter: fixedFilter{window.Span{Start: -5, End: 500}, 3}})
	h := loggedHost(store)
	var verdicts []join.Verdict
	note := func(v join.Verdict, err error) {
		noError(t, err)
		verdicts = append(verdicts, v)
	}
	note(j.OnLeft(ctx, h, "a", 12, "x"))
	note(j.OnRight(ctx, h, "a", 99, "X"))
	note(j.OnLeft(ctx, h, "a", 100, "y"))
	note(j.OnLeft(ctx, h, "a", 500, "z"))
	note(j.OnLeft(ctx, h, "a", -6, "z"))
	note(j.OnLeft(ctx, h, "a", -5, "z"))
	h.Watermark = 1003
	for _, at := range []window.Time{102, 103, 1003, 1003} {
		noError(t, j.OnTimer(ctx, h, "a", at))
	}
	sameAs(t, verdicts, []join.Verdict{join.Accepted, join.Accepted, join.Accepted, join.Future, join.Late, join.Outside})
	sameAs(t, store.log, []string{
		"Load a", "Save a", "Schedule a at 103 hold 99",
		"Load a", "Save a", "Emit xX",
		"Load a", "Save a", "Schedule a at 1003 hold 999",
		"Load a",
		"Load a", "Save a",
		"Load a", "Delete a", "Emit y-",
		"Load a",
	})
}

func TestAnEventSavesThenSchedulesThenEmits(t *testing.T) {
	j := textJoinOf(window.Interval{Upper: 5}, "left outer", nil)
	calls := []string{"Load", "Save", "Schedule", "Emit"}
	for i, failing := range calls {
		store := newLoggedStore()
		h := loggedHost(store)
		noError(t, errorOf(j.OnLeft(t.Context(), h, "a", 1, "x")))
		store.log, store.failing = nil, failing
		verdict, err := j.OnRight(t.Context(), h, "a", 3, "X")
		if errorIs(t, err, errPlanted); verdict != 0 || len(store.log) != i+1 {
			t.Errorf("when %s fails the verdict is %v, after the calls %q", failing, verdict, store.log)
		}
	}
}

func TestAFullStoreFailsATimer(t *testing.T) {
	j := textJoinOf(window.Tumbling{Size: 10}, "fold", nil)
	for _, failing := range []string{"Load", "Save"} {
		store := newLoggedStore()
		h := loggedHost(store)
		noError(t, errorOf(j.OnLeft(t.Context(), h, "a", 1, "x")))
		noError(t, errorOf(j.OnLeft(t.Context(), h, "a", 11, "y")))
		store.failing, store.err = failing, state.ErrFull
		errorIs(t, j.OnTimer(t.Context(), h, "a", 10), state.ErrFull)
	}
}

func TestAHostThatLacksAPartIsRefused(t *testing.T) {
	j := textJoinOf(window.Interval{}, "inner", nil)
	store, timers, emit := j.NewStore(), new(watermark.Queue[string]), discard[string, string]
	for _, h := range []*join.Host[string, string]{nil, {Timers: timers, Emit: emit}, {State: store, Emit: emit}, {State: store, Timers: timers}} {
		errorWith(t, errorOf(j.OnLeft(t.Context(), h, "a", 1, "x")), "is nil")
		errorWith(t, errorOf(j.OnRight(t.Context(), h, "a", 1, "X")), "is nil")
		errorWith(t, j.OnTimer(t.Context(), h, "a", 1), "is nil")
	}
}

func TestTheStateOfAnotherMechanismIsRefused(t *testing.T) {
	ctx := t.Context()
	joins := []*textJoin{textJoinOf(window.Interval{}, "inner", nil), textJoinOf(window.Tumbling{Size: 9}, "inner", nil), textJoinOf(window.Deadline{Wait: 9}, "fold", nil)}
	for i, writer := range joins {
		for want, store := range map[string]join.StateStore[string]{"not this join's state": writer.NewStore(), "another shape or rule": newLoggedStore()} {
			reader, h := joins[(i+1)%len(joins)], join.NewHost(store, new(watermark.Queue[string]), discard[string, string])
			noError(t, errorOf(writer.OnLeft(ctx, h, "a", 1, "x")))
			errorWith(t, errorOf(reader.OnLeft(ctx, h, "a", 1, "x")), want)
			errorWith(t, errorOf(reader.OnRight(ctx, h, "a", 1, "X")), want)
			errorWith(t, reader.OnTimer(ctx, h, "a", 99), want)
		}
	}
}

func TestNewStoreHasTheLimitOnKeys(t *testing.T) {
	j := textJoinOf(window.Interval{}, "inner", &join.Options{MaxKeys: 1})
	h := join.NewHost(j.NewStore(), new(watermark.Queue[string]), discard[string, string])
	for i, want := range []join.Verdict{join.Accepted, join.Overflow, join.Accepted} {
		got, err := j.OnLeft(t.Context(), h, "aba"[i:i+1], 1, "x")
		noError(t, err)
		sameAs(t, got, want)
	}
}

// A rowStore is a user's table of accumulators, which has no row for a zero one.
type rowStore map[string]string

func (s rowStore) Load(_ context.Context, key string, create bool, fresh func() state.Value) (state.Value, error) {
	if s[key] == "" && !create {
		return nil, nil
	}
	v := fresh().(state.RowValue)
	*v.Row().(*string) = s[key]
	return v, nil
}

func (s rowStore) Save(_ context.Context, key string, v state.Value) error {
	if s[key] = *v.(state.RowValue).Row().(*string); s[key] == "" {
		delete(s, key)
	}
	return nil
}

func (s rowStore) Delete(_ context.Context, key string) error {
	delete(s, key)
	return nil
}

func TestADeadlineFoldIsStoredAsItsAccumulator(t *testing.T) {
	store := rowStore{}
	r := newRigOn(t, textJoinOf(window.Deadline{Wait: 5}, "fold", nil), store)
	r.accept(leftAt("a", 1, "x"), leftAt("bb", 1, ""), rightAt("a", 2, "X"), rightAt("bb", 2, "Y"))
	sameAs(t, store, rowStore{"a": "xX", "bb": "Y"})
	r.advance(25, "a@10:xX", "bb@20:Y")
	sameAs(t, store, nil)
}

func TestAStoreNeedNotKeepAZeroAccumulator(t *testing.T) {
	j, b := textJoinOf(window.Deadline{Wait: 5}, "fold", nil), new(memback.Backend)
	for position := range 2 {
		r := newRigOn(t, j, rowStore{})
		c := restoreRigs(t, b, position, r)
		if position == 0 {
			r.accept(leftAt("a", 1, ""))
		}
		noError(t, c.Commit(t.Context(), 1))
		r.advance(15)
		sameAs(t, r.Stats().Keys, 0)
	}
}

func TestAJoinThatIsNotFromNewOnlyFails(t *testing.T) {
	for _, j := range []*textJoin{nil, {}} {
		h := loggedHost(newLoggedStore())
		errorWith(t, errorOf(j.OnLeft(t.Context(), h, "a", 1, "x")), "not from New")
		errorWith(t, errorOf(j.OnRight(t.Context(), h, "a", 1, "X")), "not from New")
		errorWith(t, j.OnTimer(t.Context(), h, "a", 1), "not from New")
	}
	sameAs(t, new(textJoin).NewStore(), nil)
}
