package join_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// restoreRigs restores the rigs, and checks the position.
func restoreRigs(t testing.TB, backend state.Backend, want int, rigs ...*rig) *join.Checkpointer[int] {
	t.Helper()
	var parts []join.Part
	for _, r := range rigs {
		parts = append(parts, r.textRunner)
	}
	position := 0
	c, err := join.Restore(t.Context(), backend, &position, parts...)
	noError(t, err)
	sameAs(t, position, want)
	return c
}

// committed returns a backend with a commit of the events, at the watermark 0 and the position 1.
func committed(t testing.TB, j *textJoin, events ...textEvent) *memback.Backend {
	backend, r := new(memback.Backend), newRig(t, j)
	c := restoreRigs(t, backend, 0, r)
	r.advance(0)
	r.accept(events...)
	noError(t, c.Commit(t.Context(), 1))
	return backend
}

func tens(rule string) *textJoin { return textJoinOf(window.Tumbling{Size: 10}, rule, nil) }

func copyOf(b *memback.Backend) *memback.Backend {
	c := &memback.Backend{Data: map[string][]byte{}}
	for key, value := range b.Data {
		c.Data[key] = bytes.Clone(value)
	}
	return c
}

// sealed returns a record's value: the body, then the checksum of the key and the body.
func sealed(key string, body []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(append([]byte(key), body...)))
}

func bodyOf(value []byte) []byte { return bytes.Clone(value[:len(value)-crc32.Size]) }

// refused checks that Restore fails, and leaves the data and the position as they were.
func refused[P comparable](t *testing.T, b *memback.Backend, position P, want string, parts ...join.Part) {
	t.Helper()
	before, written, restored := copyOf(b), b.Written, position
	c, err := join.Restore(t.Context(), b, &restored, parts...)
	errorWith(t, err, want)
	if c != nil || restored != position || b.Written != written || !maps.EqualFunc(b.Data, before.Data, bytes.Equal) {
		t.Errorf("after %v there is a Checkpointer, or the position or the data has changed", err)
	}
}

func mute(j *textJoin) *textRunner { return join.NewRunner(j, discard) }

func TestAnEmptyBackendRestoresNothing(t *testing.T) {
	backend, r, position := new(memback.Backend), newRig(t, tens("inner")), 7
	before := r.Stats()
	noError(t, errorOf(join.Restore(t.Context(), backend, &position, r.textRunner)))
	sameAs(t, []int{position, backend.Written}, []int{7, 0})
	sameAs(t, r.Stats(), before)
}

func TestRestoreRefusesAnotherJoin(t *testing.T) {
	b := committed(t, tens("inner"), leftAt("a", 1, "x"))
	refused(t, b, 7, "has the shape buckets and the rule inner, not the shape merging", mute(textJoinOf(window.Session{Gap: 10}, "inner", nil)))
	refused(t, b, 7, "the rule inner, not the shape buckets and the rule semi", mute(tens("semi")))
	refused(t, b, 7, "has 1 Runners, not 2", mute(tens("inner")), mute(tens("inner")))
	refused(t, b, "", "the position's type has changed", mute(tens("inner")))
}

func TestRestoreRefusesANewerFormat(t *testing.T) {
	b := committed(t, tens("inner"), leftAt("a", 1, "x"))
	body := bodyOf(b.Data["m"])
	body[0] = 4
	b.Data["m"] = sealed("m", body)
	refused(t, b, 7, "format version 4 is newer than this release's 3", mute(tens("inner")))
}

func TestRestoreRefusesDamage(t *testing.T) {
	j := tens("inner")
	good := committed(t, j, leftAt("a", 1, "x"), rightAt("b", 2, "Y"))
	damaged := func(damage func(data map[string][]byte)) {
		t.Helper()
		b := copyOf(good)
		damage(b.Data)
		refused(t, b, 7, "corrupt or cut", mute(j))
	}
	for key, value := range good.Data {
		for i := range value {
			damaged(func(data map[string][]byte) { data[key][i] ^= 1 << (i % 8) })
			damaged(func(data map[string][]byte) { data[key] = value[:i] })
		}
		for i := range bodyOf(value) {
			damaged(func(data map[string][]byte) { data[key] = sealed(key, value[:i]) })
		}
		damaged(func(data map[string][]byte) { data[key] = sealed(key, append(bodyOf(value), 0)) })
		damaged(func(data map[string][]byte) { delete(data, key) })
		for _, other := range []string{"a", "z", "r\x00\x00", "r\x00\x00\x00\x00\x00\x00\x00\x00\x00\x09", "r\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01"} {
			damaged(func(data map[string][]byte) { data[other] = value; delete(data, key) })
			if key != "m" {
				damaged(func(data map[string][]byte) { data[other] = sealed(other, bodyOf(value)) })
			}
		}
	}
}

func TestRestoreRefusesBadArguments(t *testing.T) {
	j := tens("inner")
	b := committed(t, j, leftAt("a", 1, "x"))
	errorWith(t, errorOf(join.Restore(t.Context(), nil, new(int), mute(j))), "is nil")
	errorWith(t, errorOf(join.Restore(t.Context(), (*memback.Backend)(nil), new(int), mute(j))), "is nil")
	errorWith(t, errorOf(join.Restore(t.Context(), b, (*int)(nil), mute(j))), "is nil")
	refused(t, b, 7, "is nil", nil)
	refused(t, b, 7, "is nil", (*textRunner)(nil))
	refused(t, b, 7, "0 Runners")
	twice := mute(j)
	refused(t, b, 7, "named twice", twice, twice)

	for _, use := range []func(*rig){
		func(r *rig) { r.accept(leftAt("a", 1, "x")) },
		func(r *rig) { noError(t, r.AdvanceSide(t.Context(), window.Right, 0)) },
		func(r *rig) { restoreRigs(t, new(memback.Backend), 0, r) },
	} {
		r := newRig(t, j)
		use(r)
		refused(t, b, 7, "is not new", r.textRunner)
	}
	for _, c := range []*join.Checkpointer[int]{nil, {}} {
		errorWith(t, c.Commit(t.Context(), 1), "did not come from Restore")
	}
}

func TestARunnerThatFailedToRestoreOnlyFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := mute(tens("inner"))
	errorIs(t, errorOf(join.Restore(ctx, new(memback.Backend), new(int), r)), context.Canceled)
	for _, err := range everyCall(t.Context(), r) {
		errorIs(t, err, context.Canceled)
	}

	r = mute(tens("inner"))
	refused(t, new(memback.Backend), 7, "a float in a key", r, keeperOf[float64, string]())
	errorWith(t, r.Drain(t.Context()), "a float in a key")

	for _, err := range []error{errPlanted, state.ErrFull} {
		store := newLoggedStore()
		store.failing, store.err = "Save", err
		refused(t, committed(t, tens("inner"), leftAt("a", 1, "x")), 7, err.Error(), newRigOn(t, tens("inner"), store).textRunner)
	}
}

// keeper returns a Runner that holds left rows of any type, and where it puts them when they close.
func keeper[K comparable, L any]() (*join.Runner[L, string, K, L], *[]L) {
	rows := new([]L)
	j := join.Must(join.New(window.Interval{}, join.Anti[string](func(_ join.At[K], l L) L { return l }), nil))
	return join.NewRunner(j, func(_ context.Context, _ join.At[K], l L) error { *rows = append(*rows, l); return nil }), rows
}

func keeperOf[K comparable, L any]() join.Part {
	r, _ := keeper[K, L]()
	return r
}

// kept commits one row, and returns the backend.
func kept[L, P any](t *testing.T, row L, position P) *memback.Backend {
	backend := new(memback.Backend)
	r, _ := keeper[string, L]()
	c, err := join.Restore(t.Context(), backend, new(P), r)
	noError(t, err)
	noError(t, errorOf(r.Left(t.Context(), "a", 1, row)))
	noError(t, c.Commit(t.Context(), position))
	return backend
}

// A selfMarshaler has a field that only its methods can store. They fail for the text "bad".
type selfMarshaler struct{ text string }

func (s selfMarshaler) MarshalBinary() ([]byte, error) {
	if s.text == "bad" {
		return nil, errPlanted
	}
	return []byte(s.text), nil
}

func (s *selfMarshaler) UnmarshalBinary(data []byte) error {
	s.text = string(data)
	return nil
}

func TestRestoreRefusesTypesThatWouldNotComeBackWhole(t *testing.T) {
	type lossy struct{ Open, hidden int }
	b := new(memback.Backend)
	refused(t, b, 7, "the left row's type cannot be stored", keeperOf[string, lossy]())
	refused(t, b, 7, "lossy.hidden is unexported", keeperOf[string, lossy]())
	refused(t, b, 7, "is a float in a key", keeperOf[float64, string]())
	refused(t, b, lossy{hidden: 1}, "the position's type cannot be stored", mute(tens("inner")))

	skip := func(*lossy, string) {}
	folding := join.Must(join.New(window.Tumbling{Size: 1}, join.Fold(skip, skip, func(textAt, lossy) (string, bool) { return "", false }), nil))
	errorWith(t, folding.CheckTypes(), "the accumulator's type cannot be stored")
	refused(t, b, 7, "the accumulator's type cannot be stored", mute(folding))

	r, rows := keeper[string, selfMarshaler]()
	noError(t, errorOf(join.Restore(t.Context(), kept(t, selfMarshaler{"whole"}, 1), new(int), r)))
	noError(t, r.Drain(t.Context()))
	sameAs(t, fmt.Sprint(*rows), "[{whole}]")
}

func TestAStructMayGainAFieldButNotLoseOne(t *testing.T) {
	type before struct{ Kept int }
	type after struct{ Gained, Kept int }
	b := kept(t, before{1}, before{2})
	r, rows := keeper[string, after]()
	position := after{Gained: 9}
	c, err := join.Restore(t.Context(), b, &position, r)
	noError(t, err)
	refused(t, b, before{}, "Kept was stored as int and is now string", keeperOf[string, struct{ Kept string }]())
	refused(t, b, before{}, "the key's type has changed", keeperOf[int, before]())

	noError(t, c.Commit(t.Context(), position))
	refused(t, b, after{}, "Gained was stored and is gone", keeperOf[string, before]())
	noError(t, r.Drain(t.Context()))
	sameAs(t, append(*rows, position), []after{{Kept: 1}, {Kept: 2}})
}

func TestSizesAndGraceMayChange(t *testing.T) {
	b := committed(t, tens("fold"), leftAt("a", 1, "x"))
	r := newRig(t, textJoinOf(window.Tumbling{Size: 4}, "fold", &join.Options{Filter: watermark.Strict(3)}))
	restoreRigs(t, b, 1, r)
	r.expect(join.Late, leftAt("b", -1, "y")) // its span had closed under the old grace
	r.accept(leftAt("b", 1, "y"))
	r.advance(6)
	r.advance(7, "b@3:y")
	r.advance(13, "a@9:x")
	sameAs(t, r.Stats().Keys, 0)
}

func TestARowThatANewWindowMakesDueAtMinGoes(t *testing.T) {
	b, r := new(memback.Backend), newRig(t, textJoinOf(window.Interval{}, "inner", nil))
	c := restoreRigs(t, b, 0, r)
	r.accept(leftAt("a", window.Min+2, "x"))
	noError(t, c.Commit(t.Context(), 1))

	r = newRig(t, textJoinOf(window.Interval{Lower: -3, Upper: -3}, "inner", nil))
	restoreRigs(t, b, 1, r)
	r.advance(window.Min + 10)
	sameAs(t, r.Stats().Keys, 0)
}

func TestLowerLimitsTurnAwayOnlyNewEvents(t *testing.T) {
	b := committed(t, tens("anti"), leftAt("a", 1, "x"), leftAt("a", 2, "y"), leftAt("a", 3, "z"), leftAt("b", 1, "w"))
	r := newRig(t, textJoinOf(window.Tumbling{Size: 10}, "anti", &join.Options{MaxKeys: 1, MaxRows: 2}))
	restoreRigs(t, b, 1, r)
	r.expect(join.Overflow, leftAt("c", 1, "v"), rightAt("a", 1, "X"))
	r.accept(rightAt("b", 1, "W"))
	r.advance(10, "a@9:x", "a@9:y", "a@9:z")
}

// Between the failure and the retry, a key that the failed commit may have written goes, and another changes.
func TestAFailedCommitCanBeTriedAgain(t *testing.T) {
	for fault, failedAt := range map[memback.Fault]int{memback.Before: 1, memback.After: 2} {
		j := tens("fold")
		b, r := committed(t, j, leftAt("old", 1, "o")), newRig(t, j)
		c := restoreRigs(t, b, 1, r)
		r.advance(10, "old@9:o")
		r.accept(leftAt("goes", 11, "g"), leftAt("stays", 21, "s"), leftAt("changes", 21, "c"))
		b.Fail = fault
		errorIs(t, c.Commit(t.Context(), 2), memback.ErrInjected)
		restoreRigs(t, copyOf(b), failedAt, newRig(t, j))

		r.accept(rightAt("changes", 22, "C"))
		r.advance(20, "goes@19:g")
		noError(t, c.Commit(t.Context(), 3))
		r = newRig(t, j)
		restoreRigs(t, b, 3, r)
		r.advance(window.Max, "stays@29:s", "changes@29:cC")
	}
}

func TestAValueThatCannotBeEncodedFailsOnlyTheCommit(t *testing.T) {
	b := new(memback.Backend)
	r, _ := keeper[string, selfMarshaler]()
	c, err := join.Restore(t.Context(), b, new(selfMarshaler), r)
	noError(t, err)
	errorIs(t, c.Commit(t.Context(), selfMarshaler{"bad"}), errPlanted)
	noError(t, errorOf(r.Left(t.Context(), "a", 1, selfMarshaler{"bad"})))
	err = c.Commit(t.Context(), selfMarshaler{})
	errorIs(t, err, errPlanted)
	errorWith(t, err, "key a")
	sameAs(t, b.Written, 0)
	noError(t, r.Drain(t.Context()))
	noError(t, c.Commit(t.Context(), selfMarshaler{}))
}

func TestACommitHoldsOnlyTheKeysThatChanged(t *testing.T) {
	var events []textEvent
	for i := range 500 {
		events = append(events, leftAt(fmt.Sprint(i), 1000, "x"))
	}
	j := tens("fold")
	for name, r := range map[string]*rig{"memory": newRig(t, j), "a user's store": newRigOn(t, j, newLoggedStore())} {
		b := committed(t, j, events...)
		c := restoreRigs(t, b, 1, r)
		commit := func(what string, changed, held int) {
			t.Helper()
			b.Written = 0
			if noError(t, c.Commit(t.Context(), 1)); b.Written != 1+changed || len(b.Data) != 1+held {
				t.Errorf("%s, %s: wrote %d records and left %d, want the manifest with %d and %d", name, what, b.Written, len(b.Data), changed, held)
			}
		}
		commit("just restored", 0, 500)
		r.accept(leftAt("7", 1001, "y"), rightAt("7", 1002, "Y"), leftAt("new", 1, "n"))
		commit("one changed twice and one added", 2, 501)
		r.expect(join.Outside, leftAt("8", window.Max, "z"))
		commit("an event rejected", 0, 501)
		r.advance(10, "new@9:n")
		commit("one closed", 1, 500)
		r.accept(leftAt("brief", 11, "b"))
		r.advance(20, "brief@19:b")
		commit("one came and went", 0, 500)
		noError(t, r.Drain(t.Context()))
		commit("drained", 500, 0)
	}
}

func TestRunnersOfAnyTypesShareACommit(t *testing.T) {
	ctx, b := t.Context(), new(memback.Backend)
	var position map[string]int64
	start := func() (*rig, *join.Runner[int, string, int, int], *[]int, *join.Checkpointer[map[string]int64]) {
		first := newRig(t, tens("fold"))
		second, rows := keeper[int, int]()
		c, err := join.Restore(ctx, b, &position, first.textRunner, second)
		noError(t, err)
		return first, second, rows, c
	}
	first, second, _, c := start()
	first.accept(leftAt("a", 1, "x"))
	noError(t, errorOf(second.Left(ctx, 1, 50, 42)))
	noError(t, second.AdvanceSide(ctx, window.Right, 40))
	noError(t, c.Commit(ctx, map[string]int64{"queue": 5}))

	// One Runner that has failed keeps all from committing.
	noError(t, second.Drain(ctx))
	first.onEmit = func() error { return errPlanted }
	errorIs(t, first.Drain(ctx), errPlanted)
	errorWith(t, c.Commit(ctx, nil), "in Runner 0")

	refused(t, b, 7, "has 2 Runners, not 1", mute(tens("fold")))
	refused(t, b, 7, "in Runner 1, the checkpoint has the shape relative", mute(tens("fold")), mute(tens("fold")))
	first, second, rows, _ := start()
	sameAs(t, position, map[string]int64{"queue": 5})
	sameAs(t, []window.Time{first.Stats().Right.Watermark, second.Stats().Right.Watermark}, []window.Time{window.Min, 40})
	first.advance(window.Max, "a@9:x")
	noError(t, second.Drain(ctx))
	sameAs(t, *rows, []int{42})
}
