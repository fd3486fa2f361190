package join_test

import (
	"bytes"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// frugally fails if decoding so many bytes takes memory out of proportion to them.
func frugally(t *testing.T, size int, decode func() error) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decode()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20+500*uint64(size) {
		t.Fatalf("decoding %d bytes allocated %d", size, used)
	}
	return err
}

// FuzzRestore replaces a record of a golden checkpoint, with a checksum that is right. Restore must refuse it, or give
// a Runner that takes events, commits what can be restored, and is empty after a drain.
func FuzzRestore(f *testing.F) {
	var backends []*memback.Backend
	var joins []*textJoin
	for i, g := range goldens {
		b := readGolden(f, g.name)
		backends, joins = append(backends, b), append(joins, g.join())
		for _, key := range slices.Sorted(maps.Keys(b.Data)) {
			f.Add(uint8(i), []byte(key), bodyOf(b.Data[key]))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, key, body []byte) {
		b, j := copyOf(backends[int(which)%len(goldens)]), joins[int(which)%len(goldens)]
		b.Data[string(key)] = sealed(string(key), body)
		r := newRig(t, j)
		var c *join.Checkpointer[int]
		if frugally(t, len(body), func() (err error) {
			c, err = join.Restore(t.Context(), b, new(int), r.textRunner)
			return err
		}) != nil {
			return
		}
		noError(t, r.Push(t.Context(), append(slices.Clone(goldenFuture), leftAt("new", 30, "n"))))
		noError(t, r.Advance(t.Context(), 5))
		noError(t, c.Commit(t.Context(), 2))
		next := newRig(t, j)
		restoreRigs(t, b, 2, next)
		for _, r := range []*rig{r, next} {
			noError(t, r.Drain(t.Context()))
			if s := r.Stats(); s.Keys != 0 || s.Rows != 0 || s.Timers != 0 {
				t.Fatalf("after a drain Stats is %+v", s)
			}
		}
	})
}

// FuzzUnmarshalState gives a join any bytes as a key's state. Those that decode must encode to bytes that come back the
// same, and the join must be able to go on with them.
func FuzzUnmarshalState(f *testing.F) {
	var joins []*textJoin
	for i, g := range goldens {
		store := newLoggedStore()
		joins = append(joins, g.join())
		newRigOn(f, joins[i], store).accept(goldenPast...)
		f.Add(uint8(i), store.data["a"])
		f.Add(uint8(i), store.data["bb"])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		ctx, j := t.Context(), joins[int(which)%len(joins)]
		v, err := j.NewStore().Load(ctx, "a", true, nil)
		noError(t, err)
		encode := func() []byte {
			encoded, err := v.AppendBinary([]byte("kept"))
			noError(t, err)
			encoded, kept := bytes.CutPrefix(encoded, []byte("kept"))
			sameAs(t, kept, true)
			return encoded
		}
		lent := bytes.Clone(data)
		if frugally(t, len(data), func() error { return v.UnmarshalBinary(lent) }) != nil {
			return
		}
		first := encode()
		clear(lent)
		sameAs(t, encode(), first)
		noError(t, v.UnmarshalBinary(first))
		sameAs(t, encode(), first)

		store := newLoggedStore()
		store.data["a"] = data
		h := loggedHost(store)
		noError(t, errorOf(j.OnLeft(ctx, h, "a", 2, "x")))
		noError(t, errorOf(j.OnRight(ctx, h, "a", 8, "X")))
		noError(t, j.OnTimer(ctx, h, "a", 9))
		noError(t, j.OnTimer(ctx, h, "a", window.Max))
		sameAs(t, store.data, nil)
	})
}
