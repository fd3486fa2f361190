package checkpoint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/state"
)

func TestMergeKeepsTheLastRecordOfEachKeyInOrder(t *testing.T) {
	pieces := []string{"\x00", "\xff", "a", "12345678", strings.Repeat("\x00", 8)}
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var records []state.Record
		last := map[string]string{}
		for i := range random.IntN(1200) {
			key := ""
			for range random.IntN(5) {
				key += pieces[random.IntN(len(pieces))]
			}
			last[key] = fmt.Sprint(i)
			records = append(records, state.Record{Key: []byte(key), Value: []byte(last[key])})
		}
		merged := merge(records)
		if !slices.EqualFunc(merged, slices.Sorted(maps.Keys(last)), func(r state.Record, key string) bool {
			return string(r.Key) == key && string(r.Value) == last[key]
		}) {
			t.Fatalf("got %q", merged)
		}
	})
}
