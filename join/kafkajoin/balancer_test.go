package kafkajoin

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// From any claims, two rounds spread all partitions evenly, and none is given to one member while another owns it.
func TestAssign(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "partitions")
		some := rapid.SliceOfDistinct(rapid.Int32Range(-1, int32(n)), rapid.ID)
		members := make([]claim, rapid.IntRange(1, 6).Draw(t, "members"))
		for i := range members {
			members[i] = claim{int32(i), some.Draw(t, "owned"), some.Draw(t, "on disk")}
		}
		var plan [][]int32
		for range 2 {
			owner := owners(n, members)
			plan = assign(n, members)
			for i, partitions := range plan {
				kept := 0
				for _, p := range partitions {
					if owner[p] == i {
						kept++
					} else if owner[p] >= 0 {
						t.Fatalf("%d goes to member %d while %d owns it", p, i, owner[p])
					}
				}
				had := len(slices.DeleteFunc(slices.Clone(owner), func(o int) bool { return o != i }))
				if kept < min(had, n/len(members)) {
					t.Fatalf("member %d keeps only %d of its %d", i, kept, had)
				}
				members[i].owned = partitions
			}
		}
		all := slices.Sorted(slices.Values(slices.Concat(plan...)))
		if len(all) != n || len(slices.Compact(all)) != n {
			t.Fatalf("the plan %v does not give each partition once", plan)
		}
		for _, partitions := range plan {
			if len(partitions) < n/len(members) || len(partitions) > (n+len(members)-1)/len(members) {
				t.Fatalf("the plan %v is uneven", plan)
			}
		}
	})
}

func TestAMemberGetsBackWhatItHasOnDisk(t *testing.T) {
	members := []claim{{owned: []int32{0, 1, 2, 3}, onDisk: []int32{0, 1, 2, 3}}, {onDisk: []int32{1, 3}}}
	members[0].owned = assign(4, members)[0]
	if diff := cmp.Diff([][]int32{{0, 2}, {1, 3}}, assign(4, members)); diff != "" {
		t.Error(diff)
	}
}
