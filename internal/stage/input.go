package stage

import (
	"context"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/verdict"
	"github.com/streamjoin/streamjoin/state/codec"
)

// An Input describes some events, and how one edge is to take them. It never changes once a join.Input holds it.
type Input struct {
	Kind             Kind
	KeyType, RowType reflect.Type
	// Source is where the events come from, unless they are a join's results. Each host knows its own kinds.
	Source Source
	Spec   *Spec // of the join whose results these are

	// Share is the same in all the copies of a shared input, and nil in any other.
	Share *byte
	// Snapshot is a pointer, so that the copies of a shared input can tell that they have the same.
	Snapshot   *Rows
	Keep       func(row unsafe.Pointer) bool
	KeyBy      func(row, key unsafe.Pointer)
	OnRejected func(row unsafe.Pointer, v verdict.Verdict) error
	Missing    string // the name of a method that was given nil
	ReadAhead  bool
	Earlier    time.Duration
	MaxAhead   time.Duration // of FutureGuard, if Guarded is set
	Guarded    bool
	Timing
}

// A Source is the part of an [Input] that only its host can read.
type Source interface {
	// Name identifies the source from one run to the next. It is empty if nothing does.
	Name() string
}

// Rows runs an iterator. It stores each row at *slot, and then calls yield with the error that came with the row.
type Rows func(slot *unsafe.Pointer, yield func(error) bool)

// A Kind says where an input's events come from. An input that was given nil has none.
type Kind uint8

// The kinds.
const (
	Slice Kind = iota + 1
	Iterator
	Channel
	Topics
	Results
	Link // of a Chain
)

// Timing is the settings from which a source's watermark follows.
type Timing struct {
	Disorder, IdleAfter time.Duration
	Within              time.Duration // of OnceCaughtUp, if MustCatchUp is set
	Stated              bool          // the user has given the Disorder
	MustCatchUp, Live   bool
}

// InOrder stands for a disorder of 0 where 0 would mean that none is stated.
const InOrder time.Duration = math.MinInt64

// State sets the disorder.
func (t *Timing) State(disorder time.Duration) {
	t.Disorder, t.Stated = disorder, true
	if disorder == InOrder {
		t.Disorder = 0
	}
}

// And returns the timing of a source that several edges read. It waits wherever one of the two would.
func (t Timing) And(u Timing) Timing {
	both := Timing{
		Disorder: max(t.Disorder, u.Disorder), Stated: t.Stated && u.Stated,
		Within: max(t.Within, u.Within), MustCatchUp: t.MustCatchUp || u.MustCatchUp, Live: t.Live && u.Live,
	}
	if t.MustCatchUp && u.MustCatchUp {
		both.Within = min(t.Within, u.Within)
	}
	if t.IdleAfter > 0 && u.IdleAfter > 0 {
		both.IdleAfter = max(t.IdleAfter, u.IdleAfter)
	}
	return both
}

// A Spec describes a join and its inputs.
type Spec struct {
	Inputs [2]*Input
	// Given is the name that the user has given to the join, if any.
	Given string
	// Table says that the right input is a table's changes, and Lookup that their times do not count.
	Table, Lookup bool
	// Forgets says that the table has a History, which can make a version late.
	Forgets bool
	// FollowsLeft says that the join's watermark is that of its left input alone.
	FollowsLeft bool
	// Filters says that the join has a filter of the user's choice, which may call an event future.
	Filters bool
	// Strict says that it has such a filter or a limit, so that a verdict can depend on each step of the watermark.
	Strict bool
	// Stores says, by side, whether the join keeps rows in its state.
	Stores [2]bool
	Codecs *codec.Set
	// Definition is the *join.Join.
	Definition any
	// Open sets the stage's Join and Runner. The results go to the stage's Emit.
	Open func(*Stage) error
}

// A Handle is the inside of a join.Input, through which other packages can make one and read it.
type Handle struct{ input *Input }

func (h Handle) get() *Input    { return h.input }
func (h *Handle) set(in *Input) { h.input = in }

// Of returns what a join.Input describes.
func Of(h interface{ get() *Input }) *Input {
	if in := h.get(); in != nil {
		return in
	}
	return new(Input)
}

// Set makes a join.Input describe something.
func Set(h interface{ set(*Input) }, in *Input) { h.set(in) }

// Edit points a handle at a copy of its Input, and returns that to be changed.
func Edit(h *Handle) *Input {
	in := *Of(h)
	h.input = &in
	return &in
}

// Filter leaves out the rows that fail keep, beside those that the input leaves out already.
func (in *Input) Filter(keep func(unsafe.Pointer) bool, isNil bool) {
	earlier := in.Keep
	in.Keep = keep
	if earlier != nil {
		in.Keep = func(row unsafe.Pointer) bool { return earlier(row) && keep(row) }
	}
	in.Require("Where", isNil)
}

// Require notes that a method was given nil, if it was.
func (in *Input) Require(method string, isNil bool) {
	if isNil {
		in.Missing = method
	}
}

// fault says what is wrong with the input, in words that follow its name, or returns "".
func (in *Input) fault() string {
	results := in.Kind == Results
	switch {
	case in.Kind == 0:
		return " has a nil iterator, channel or stamp function, or a nil Decoder"
	case in.Missing != "":
		return "'s " + in.Missing + " was given nil"
	case in.Disorder < 0 || in.IdleAfter < 0 || in.MaxAhead < 0:
		return "'s Disorder, IdleAfter or FutureGuard is negative"
	case in.Earlier < 0 || in.Within < 0:
		return "'s Earlier or OnceCaughtUp is negative"
	case results && (in.Disorder > 0 || in.IdleAfter > 0 || in.Guarded || in.Snapshot != nil):
		return " is a join's results, so Disorder, IdleAfter, FutureGuard and Snapshot belong on that join's inputs; " +
			"for earlier times see Input.Earlier"
	case !results && in.Earlier > 0:
		return " has Earlier, but is not a join's results; see Input.Disorder"
	case in.IdleAfter > 0 && (in.Kind == Slice || in.Kind == Iterator):
		return " has IdleAfter, but is no channel"
	case in.Live && in.IdleAfter == 0:
		return " is Live, but has no IdleAfter"
	case in.MustCatchUp && in.IdleAfter == 0:
		return " has OnceCaughtUp, but no IdleAfter"
	}
	return ""
}

// A Sink is an input whose events leave the graph through Write.
type Sink struct {
	Input *Input
	Name  string
	Write func(context.Context, *Event) error
}
