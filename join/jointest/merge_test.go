package jointest_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/jointest"
	"github.com/streamjoin/streamjoin/window"
)

type tally struct {
	dollars float64
	cents   []int
	seen    map[int]bool
}

func (t *tally) add(p Payment) {
	if t.seen == nil {
		t.seen = map[int]bool{}
	}
	t.dollars, t.cents, t.seen[p.Cents] = t.dollars+float64(p.Cents)/100, append(t.cents, p.Cents), true
}

func (t tally) merge(u tally) tally {
	seen := maps.Clone(t.seen)
	maps.Copy(seen, u.seen)
	return tally{t.dollars + u.dollars, slices.Concat(t.cents, u.cents), seen}
}

func TestAFaultyMergeIsCaught(t *testing.T) {
	tallies := func(merge func(a, b tally) tally) *join.Join[Order, Payment, string, int] {
		count := func(_ at, _ Order, t tally) (int, bool) { return len(t.cents), true }
		return join.Must(join.New(window.Interval{Lower: -5 * time.Minute}, join.Aggregate((*tally).add, merge, count), nil))
	}
	for _, sound := range []*join.Join[Order, Payment, string, int]{tallies(tally.merge), tallies(nil)} {
		if err := errors.Join(firstError(jointest.CheckLaws, sound), jointest.CheckRestarts(sound, streams.Example(1))); err != nil {
			t.Error(err)
		}
	}
	for want, spoil := range map[string]func(both *tally, a, b tally){
		"not associative":     func(both *tally, _, _ tally) { both.dollars /= 2 },
		"adding the rows":     func(both *tally, a, b tally) { both.cents = slices.Concat(b.cents, a.cents) },
		"its first argument ": func(_ *tally, a, b tally) { maps.Copy(a.seen, b.seen) },
		"its second argument": func(_ *tally, _, b tally) { clear(b.seen) },
		"as append does":      func(both *tally, a, b tally) { both.cents = append(a.cents, b.cents...) },
	} {
		err := firstError(jointest.CheckLaws, tallies(func(a, b tally) tally {
			both := a.merge(b)
			spoil(&both, a, b)
			return both
		}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}
