package pebblestate

import (
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/state"
)

// The keys share long prefixes and have zeros, which the sort also uses as padding.
func TestRunsAgreeWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		letters := rapid.SampledFrom([]string{"\x00", "\x00\x01", "\x00\x7f\x80\xff"}).Draw(t, "letters")
		var runs []*run
		want := map[string]string{}
		for i, size := range rapid.SliceOfN(rapid.IntRange(1, 600), 1, 5).Draw(t, "sizes") {
			records := make([]state.Record, size)
			for n := range records {
				key := make([]byte, 1+random.IntN(23))
				for at := random.IntN(len(key)); at < len(key); at++ {
					key[at] = letters[random.IntN(len(letters))]
				}
				records[n] = state.Record{Key: key, Value: fmt.Append(nil, i, n)}
				want[string(key)] = string(records[n].Value)
			}
			runs = append(runs, newRun(records))
		}
		var keys []string
		for r := range merge(runs, nil, nil) {
			keys = append(keys, string(r.Key))
			if string(r.Value) != want[string(r.Key)] {
				t.Fatalf("key %q has %q, want %q", r.Key, r.Value, want[string(r.Key)])
			}
		}
		if sorted := slices.Sorted(maps.Keys(want)); !slices.Equal(sorted, keys) {
			t.Fatalf("-want +got:\n%s", cmp.Diff(sorted, keys))
		}
		all, seed := runs[0], maphash.MakeSeed()
		for _, r := range runs[1:] {
			all = all.concat(r)
		}
		for _, key := range append(keys, "absent") {
			if got, _ := all.find(seed, maphash.String(seed, key), []byte(key)); string(got) != want[key] {
				t.Fatalf("found %q for key %q, want %q", got, key, want[key])
			}
		}
	})
}
