package operator

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// A Kind says which results a join gives. Its number is stored in Flow's state and its name in
// checkpoints, so a new one goes at the end.
type Kind uint8

// The kinds of rule.
const (
	Inner Kind = iota + 1
	LeftOuter
	RightOuter
	FullOuter
	Semi
	Anti
	CoGroup
	Fold
	kinds
)

// String returns the name that checkpoints store.
func (k Kind) String() string {
	names := [kinds]string{"", "inner", "left outer", "right outer", "full outer", "semi", "anti", "cogroup", "fold"}
	if k == 0 || k >= kinds {
		return fmt.Sprintf("rule %d", uint8(k))
	}
	return names[k]
}

// KindNamed returns the kind with a name, if there is one.
func KindNamed(name string) (Kind, bool) {
	for k := Inner; k < kinds; k++ {
		if k.String() == name {
			return k, true
		}
	}
	return 0, false
}

// Whole reports whether the rule gives a result for a whole span, and not for rows.
func (k Kind) Whole() bool { return k == CoGroup || k == Fold }

// Fits reports whether the rule goes with a family of shapes.
func (k Kind) Fits(f Family) bool {
	return f == Grouping || !k.Whole() && (f == Relative || !k.ReportsAlone(window.Right))
}

// ReportsAlone reports whether a row of a side gives a result if it has met no partner.
func (k Kind) ReportsAlone(side window.Side) bool {
	if side == window.Left {
		return k == LeftOuter || k == FullOuter || k == Anti
	}
	return k == RightOuter || k == FullOuter
}

// A Rule is what the operators that keep rows need of a join's rule.
type Rule[L, R any] struct {
	Kind    Kind
	Where   func(L, R) bool // nil passes all pairs
	Deletes func(R) bool    // nil if no version ends a key
	Left    Stored[L]
	Right   Stored[R]
}

// Stored says how values of a user's type are stored. For a type that cannot be, Err says why, and only encoding fails.
type Stored[T any] struct {
	Type *wire.Type[T]
	Err  error
}

func (s Stored[T]) codec() *timeline.Codec[T] {
	c := &timeline.Codec[T]{
		Put:  func(w *wire.Writer, v *T) { wire.Put(w, s.Type, v) },
		Get:  func(r *wire.Reader, v *T) { wire.Get(r, s.Type, v) },
		Heap: wire.HeapSize[T](),
	}
	if s.Err != nil {
		c.Put = func(w *wire.Writer, _ *T) { w.Fail(s.Err) }
		c.Get = func(r *wire.Reader, _ *T) { r.Fail(s.Err) }
	}
	return c
}

// A half is a rule as one side sees it: its own rows are A, and their partners are B.
// The operators are written once, for a half, and so serve both sides and all the rules for pairs.
type half[A, B any] struct {
	side  window.Side
	where func(A, B) bool // nil passes all pairs
	pairs bool            // a pair gives a result
	alone bool            // a row with no partner gives a result
	// once says that a row is done with at its first partner, as a left row is under Semi and Anti.
	once  bool
	semi  bool // it then gives a result
	slack slack
	codec *timeline.Codec[A]
}

// An emitter is Call.Emit or Call.EmitMirrored, whichever has a half's own rows first.
type emitter[A, B any] = func(window.Time, window.Span, *A, *B)

type halves[L, R any] struct {
	left  half[L, R]
	right half[R, L]
}

func (r *Rule[L, R]) halves() halves[L, R] {
	k, where := r.Kind, r.Where
	pairs := k <= FullOuter
	h := halves[L, R]{
		half[L, R]{side: window.Left, where: where, pairs: pairs, alone: k.ReportsAlone(window.Left), once: k == Semi || k == Anti, semi: k == Semi, codec: r.Left.codec()},
		half[R, L]{side: window.Right, pairs: pairs, alone: k.ReportsAlone(window.Right), codec: r.Right.codec()},
	}
	if where != nil {
		h.right.where = func(right R, left L) bool { return where(left, right) }
	}
	return h
}

func (h *half[A, B]) passes(a *A, b *B) bool { return h.where == nil || h.where(*a, *b) }
