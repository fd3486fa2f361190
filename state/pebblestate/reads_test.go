package pebblestate

import (
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/state"
)

// The filters are on prefixes of keys. They must hide no record, however much a key looks like a name or a loose row.
func TestFiltersHideNothing(t *testing.T) {
	names := []string{"s\x00\x01a", "s\x00\x01b", "s\x00\x02ab", "s\x80\x01\x00", "s\x00\x02a", "s\x00", "t\x00\x01a"}
	keys := rapid.Custom(func(t *rapid.T) string {
		zeros := make([]byte, rapid.SampledFrom([]int{0, 1, 11, 12, 12, 13}).Draw(t, "zeros"))
		return rapid.SampledFrom(names).Draw(t, "name") + string(zeros) +
			rapid.SampledFrom([]string{"", "\x01", "\x02", "\xff\x00"}).Draw(t, "end")
	})
	rapid.Check(t, func(rt *rapid.T) {
		db, err := openOn(vfs.NewMem())
		ok(t, err)
		defer func() { ok(t, db.Close()) }()
		want := map[string]string{}
		for range rapid.IntRange(1, 9).Draw(rt, "commits") {
			var records []state.Record
			for _, key := range rapid.SliceOfN(keys, 1, 20).Draw(rt, "keys") {
				value := make([]byte, rapid.SampledFrom([]int{0, 1, 900, 5000}).Draw(rt, "size"))
				records = append(records, state.Record{Key: []byte(key), Value: value})
				ok(t, applyTo(want)(records[len(records)-1]))
			}
			ok(t, commitStaged(t, db, records))
			for _, key := range rapid.SliceOfN(keys, 10, 10).Draw(rt, "asked") {
				if got, err := db.Get(t.Context(), nil, []byte(key)); err != nil || string(got) != want[key] {
					rt.Fatalf("key %q has %d bytes, not %d, and the error is %v", key, len(got), len(want[key]), err)
				}
			}
			for _, name := range names {
				var got []string
				end := commit.AppendPrefixEnd(nil, []byte(name))
				ok(t, db.Scan(t.Context(), []byte(name), end, func(r state.Record) error {
					got = append(got, string(r.Key))
					return nil
				}))
				var within []string
				for _, key := range slices.Sorted(maps.Keys(want)) {
					if name <= key && key < string(end) {
						within = append(within, key)
					}
				}
				if diff := cmp.Diff(within, got); diff != "" {
					rt.Fatalf("the keys from %q (-want +got):\n%s", name, diff)
				}
			}
		}
	})
}
