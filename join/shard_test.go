package join_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func sharder[K comparable](n int) (func(K) int, error) {
	rule := join.Semi[string](func(_ join.At[K], l string) string { return l })
	return join.Must(join.New(window.Interval{}, rule, nil)).Sharder(n)
}

func shardsOf[K comparable](t *testing.T, n int, keys ...K) (shards []int) {
	shardOf, err := sharder[K](n)
	noError(t, err)
	for _, key := range keys {
		shards = append(shards, shardOf(key))
	}
	return shards
}

type hitKey struct {
	ID   string
	Time uint64
}

// These answers are a stored format: a restored Runner holds the keys that an earlier release gave it.
func TestShardsNeverChange(t *testing.T) {
	const n = 1_000_003
	type grown struct {
		Time   uint64
		Gained int
		ID     string
	}
	sameAs(t, shardsOf(t, n, "", "a", "ключ"), []int{879055, 542126, 319579})
	sameAs(t, shardsOf[int64](t, n, 0, -1, 1<<40), []int{373277, 462648, 396986})
	sameAs(t, shardsOf(t, n, hitKey{}, hitKey{"a", 7}), []int{287981, 877205})
	sameAs(t, shardsOf(t, n, grown{}, grown{ID: "a", Time: 7}), []int{287981, 877205})
	sameAs(t, shardsOf(t, 1, "", "a"), []int{0, 0})
}

func TestShardsAreEven(t *testing.T) {
	const keys = 16_000
	var texts []string
	var numbers, strided []int64
	var structs []hitKey
	for i := range int64(keys) {
		texts, structs = append(texts, fmt.Sprint("user-", i)), append(structs, hitKey{"hit", uint64(i)})
		numbers, strided = append(numbers, i), append(strided, i<<20)
	}
	for _, n := range []int{2, 3, 16} {
		for i, shards := range [][]int{shardsOf(t, n, texts...), shardsOf(t, n, numbers...), shardsOf(t, n, strided...), shardsOf(t, n, structs...)} {
			sizes := make([]int, n)
			for _, shard := range shards {
				sizes[shard]++
			}
			if mean := keys / n; slices.Min(sizes) < mean*88/100 || slices.Max(sizes) > mean*112/100 {
				t.Errorf("the keys of set %d fall into shards of %v", i, sizes)
			}
		}
	}
}

func TestSharderRefusals(t *testing.T) {
	errorWith(t, errorOf(sharder[string](0)), "over 0 Runners")
	errorWith(t, errorOf(sharder[string](-1)), "over -1 Runners")
	errorWith(t, errorOf(sharder[*int](2)), "no stable hash")
	errorWith(t, errorOf(sharder[float64](2)), "no stable hash")
}

func TestPartsKeepTheirOrder(t *testing.T) {
	first, second := newRig(t, tens("fold")), newRig(t, tens("anti"))
	b := new(memback.Backend)
	c, err := join.Restore(t.Context(), b, new(int), join.Parts([]*textRunner{first.textRunner, second.textRunner})...)
	noError(t, err)
	second.accept(leftAt("a", 1, "x"))
	noError(t, c.Commit(t.Context(), 1))

	first, second = newRig(t, tens("fold")), newRig(t, tens("anti"))
	restoreRigs(t, b, 1, first, second)
	second.advance(window.Max, "a@9:x")
	refused(t, b, 7, "is nil", join.Parts([]*textRunner{nil})...)
}
