// Package statetest checks that a [state.Store], a [state.Backend] or a [state.Disk] keeps its contract. Call [Store],
// [Backend] or [Disk] from a test of your own. Each rule is a subtest, so a failure names the rule that was broken:
//
//	func TestStore(t *testing.T) {
//		statetest.Store(t, strconv.Itoa, func(*testing.T) state.Store[string] {
//			return state.NewMemory[string, statetest.Value](0)
//		})
//	}
//
//	func TestBackend(t *testing.T) {
//		statetest.Backend(t, func(t *testing.T) statetest.Opener {
//			path := filepath.Join(t.TempDir(), "state.db")
//			return func() (state.Backend, error) { return boltstate.Open(path) }
//		})
//	}
package statetest

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
)

// A reporter is what a rule needs of a *testing.T. The kits' own tests pass one that expects to fail.
type reporter interface {
	Context() context.Context
	Fatalf(format string, args ...any)
	Helper()
}

// A rule is one sentence of a contract, and a check of it on a new store or backend.
type rule[T any] struct {
	name  string
	check func(T)
}

// source makes a rule's data, the same in every run.
type source struct{ *rand.Rand }

func newSource() source { return source{rand.New(rand.NewPCG(1, 2))} }

// bytes returns n bytes. A long value repeats with a prime period, so that its pieces differ.
func (s source) bytes(n int) []byte {
	b := make([]byte, min(n, 1009), n)
	for i := range b {
		b[i] = byte(s.Uint32())
	}
	for len(b) < n {
		b = append(b, b[:min(len(b), n-len(b))]...)
	}
	return b
}

// show describes a value of any length in a few words.
func show(b []byte) string {
	if len(b) <= 16 {
		return fmt.Sprintf("%q", b)
	}
	return fmt.Sprintf("%q... (%d bytes, CRC %08x)", b[:8], len(b), crc32.ChecksumIEEE(b))
}
