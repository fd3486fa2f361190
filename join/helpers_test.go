package join_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// In most tests keys, rows and results are all text. The laws are tested in internal/laws.
type (
	textRule   = join.Rule[string, string, string, string]
	textJoin   = join.Join[string, string, string, string]
	textRunner = join.Runner[string, string, string, string]
	textEvent  = join.Event[string, string, string]
	textAt     = join.At[string]
)

var errPlanted = errors.New("planted failure")

func orDash(row *string) string {
	if row == nil {
		return "-"
	}
	return *row
}

func appendRow(acc *string, row string) { *acc += row }

func giveRow(_ textAt, row string) string { return row }

func giveFold(_ textAt, acc string) (string, bool) { return acc, true }

// ruleNamed returns a rule whose results spell their rows, with a dash for a missing one.
func ruleNamed(name string) textRule {
	return map[string]textRule{
		"inner":       join.Inner(func(_ textAt, l, r string) string { return l + r }),
		"left outer":  join.LeftOuter(func(_ textAt, l string, r *string) string { return l + orDash(r) }),
		"right outer": join.RightOuter(func(_ textAt, l *string, r string) string { return orDash(l) + r }),
		"full outer":  join.FullOuter(func(_ textAt, l, r *string) string { return orDash(l) + orDash(r) }),
		"semi":        join.Semi[string](giveRow),
		"anti":        join.Anti[string](giveRow),
		"cogroup":     join.CoGroup(func(_ textAt, l, r []string) (string, bool) { return fmt.Sprint(l, r), true }),
		"fold":        join.Fold(appendRow, appendRow, giveFold),
		"aggregate": join.Aggregate(appendRow, func(a, b string) string { return a + b },
			func(_ textAt, l, rights string) (string, bool) { return l + rights, true }),
		"merging": join.MergingFold(appendRow, appendRow, func(a, b string) string { return a + "+" + b }, giveFold),
	}[name]
}

// anchorByLength anchors "a" at 10, "bb" at 20, and so on.
func anchorByLength(key string) window.Time { return window.Time(10 * len(key)) }

func textJoinOf(w window.Window, rule string, opts *join.Options) *textJoin {
	r := ruleNamed(rule)
	if w.Shape() == window.PerKey {
		r = r.Anchor(anchorByLength)
	}
	return join.Must(join.New(w, r, opts))
}

func leftAt(key string, t window.Time, row string) textEvent {
	return textEvent{Key: key, Time: t, Left: row}
}

func rightAt(key string, t window.Time, row string) textEvent {
	return textEvent{Key: key, Time: t, Right: row, Side: window.Right}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorWith(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func errorIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func sameAs[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func discard[K comparable, Out any](context.Context, join.At[K], Out) error { return nil }

// A transcript keeps results as "key@time:result".
type transcript struct {
	lines  []string
	onEmit func() error // if set, it is called first
}

func (s *transcript) emit(_ context.Context, at textAt, out string) error {
	if s.onEmit != nil {
		if err := s.onEmit(); err != nil {
			return err
		}
	}
	s.lines = append(s.lines, fmt.Sprintf("%s@%d:%s", at.Key, at.Time, out))
	return nil
}

// A rig is a Runner with its transcript. Its own methods end the test on an error.
type rig struct {
	*textRunner
	transcript
	t testing.TB
}

func newRig(t testing.TB, j *textJoin) *rig {
	r := &rig{t: t}
	r.textRunner = join.NewRunner(j, r.emit)
	return r
}

func newRigOn(t testing.TB, j *textJoin, store join.StateStore[string]) *rig {
	r := &rig{t: t}
	r.textRunner = join.NewRunnerOn(j, store, r.emit)
	return r
}

// send makes one call for an event.
func (r *rig) send(e textEvent) (join.Verdict, error) {
	if e.Side == window.Left {
		return r.Left(r.t.Context(), e.Key, e.Time, e.Left)
	}
	return r.Right(r.t.Context(), e.Key, e.Time, e.Right)
}

func (r *rig) expect(want join.Verdict, events ...textEvent) {
	r.t.Helper()
	for _, e := range events {
		if got, err := r.send(e); got != want || err != nil {
			r.t.Fatalf("%s at %d is %v, want %v; error %v", e.Key, e.Time, got, want, err)
		}
	}
}

func (r *rig) accept(events ...textEvent) {
	r.t.Helper()
	r.expect(join.Accepted, events...)
}

// advance checks the results since the last call of it.
func (r *rig) advance(w window.Time, want ...string) {
	r.t.Helper()
	noError(r.t, r.Advance(r.t.Context(), w))
	sameAs(r.t, r.lines, want)
	r.lines = nil
}

// A loggedStore is a user's store that keeps bytes. It logs its calls, and fails those that failing names.
type loggedStore struct {
	data    map[string][]byte
	log     []string
	failing string
	err     error
}

func newLoggedStore() *loggedStore { return &loggedStore{data: map[string][]byte{}, err: errPlanted} }

func (s *loggedStore) call(name string, keys ...string) error {
	s.log = append(s.log, name+" "+strings.Join(keys, " "))
	if name == s.failing {
		return s.err
	}
	return nil
}

func (s *loggedStore) Load(_ context.Context, key string, create bool, fresh func() state.Value) (state.Value, error) {
	data, held := s.data[key]
	if err := s.call("Load", key); err != nil || !held && !create {
		return nil, err
	}
	v := fresh()
	if !held {
		return v, nil
	}
	return v, v.UnmarshalBinary(data)
}

func (s *loggedStore) Save(_ context.Context, key string, v state.Value) (err error) {
	if err = s.call("Save", key); err == nil {
		s.data[key], err = v.AppendBinary(nil)
	}
	return err
}

func (s *loggedStore) Delete(_ context.Context, key string) (err error) {
	if err = s.call("Delete", key); err == nil {
		delete(s.data, key)
	}
	return err
}

func (s *loggedStore) Prefetch(_ context.Context, keys []string) error {
	return s.call("Prefetch", keys...)
}
