package operator

import (
	"fmt"

	"github.com/streamjoin/streamjoin/internal/timeline"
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
	Aggregate
	kinds
)

// String returns the name that checkpoints store.
func (k Kind) String() string {
	names := [kinds]string{
		"", "inner", "left outer", "right outer", "full outer", "semi", "anti", "cogroup", "fold", "aggregate",
	}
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
	if k == Aggregate {
		return f == Relative
	}
	return f == Grouping || !k.Whole() && (f == Relative || !k.ReportsAlone(window.Right))
}

// ReportsAlone reports whether a row of a side gives a result if it has met no partner.
func (k Kind) ReportsAlone(side window.Side) bool {
	if side == window.Left {
		return k == LeftOuter || k == FullOuter || k == Anti || k == Aggregate
	}
	return k == RightOuter || k == FullOuter
}

// A Rule is what an operator needs of a join's rule.
type Rule struct {
	Kind    Kind
	Rows    [2]RowType                 // by side
	Where   func(left, right Row) bool // nil passes all pairs
	Deletes func(Row) bool             // nil if no version ends a key
	Fold    *Folder                    // under Fold
	Sum     *Aggregator                // under Aggregate
}

// A half is a rule as one side sees it. The operators are written once, for a half, and so serve both sides and all
// the rules for pairs.
type half struct {
	side  window.Side
	other *half
	where func(left, right Row) bool // nil passes all pairs
	pairs bool                       // a pair gives a result
	alone bool                       // a row with no partner gives a result
	// once says that a row is done with at its first partner, as a left row is under Semi and Anti.
	once  bool
	semi  bool // it then gives a result
	slack slack

	rows, owned *timeline.Type // of the Lines that hold its rows
}

// halves has a half for each side.
type halves struct{ left, right *half }

func (r *Rule) halves(codecs [2]timeline.Codec) halves {
	of := func(side window.Side) *half {
		return &half{
			side: side, where: r.Where, pairs: r.Kind <= FullOuter, alone: r.Kind.ReportsAlone(side),
			rows: r.Rows[side].plain.With(codecs[side]), owned: r.Rows[side].owned.With(ownedCodec(codecs[side])),
		}
	}
	left, right := of(window.Left), of(window.Right)
	left.other, right.other = right, left
	left.once, left.semi = r.Kind == Semi || r.Kind == Anti, r.Kind == Semi
	return halves{left, right}
}

func (h halves) of(side window.Side) *half {
	if side == window.Left {
		return h.left
	}
	return h.right
}

func (h halves) both() [2]*half { return [2]*half{h.left, h.right} }

// inOrder returns a row of this side and one of the other as left and right.
func (h *half) inOrder(mine, theirs Row) (left, right Row) {
	if h.side == window.Left {
		return mine, theirs
	}
	return theirs, mine
}

// passes reports whether a left and a right row may meet.
func (h *half) passes(left, right Row) bool { return h.where == nil || h.where(left, right) }

// emitAlone gives the result for a row of this side by itself.
func (h *half) emitAlone(c *Call, at window.Time, span window.Span, row Row) {
	left, right := h.inOrder(row, nil)
	c.emit(at, span, left, right)
}

// emitPicked gives the result, if any, of a left row and the one right row that it has picked, which may be nil.
func (h *half) emitPicked(c *Call, at window.Time, span window.Span, left, right Row) {
	switch met := right != nil && h.passes(left, right); {
	case met && h.pairs:
		c.emit(at, span, left, right)
	case met && h.semi, !met && h.alone:
		c.emit(at, span, left, nil)
	}
}
