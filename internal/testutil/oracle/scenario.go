// Package oracle says what a join must do, so that tests have something to compare the library with.
//
// A [Scenario] is the settings of a join and a list of events and watermarks. [Scenarios] draws random ones, [Build]
// makes the real join for one, and [Solve] computes the verdicts and results that the real join must give.
//
// Solve is meant to be too plain to be wrong. It sees all the events at once, compares them in nested loops, and
// computes with integers of any size, so nothing can overflow. It shares no code with the library.
package oracle

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// The ends of time. Times and durations here are plain nanoseconds.
const (
	Min int64 = math.MinInt64
	Max int64 = math.MaxInt64
)

// A Kind names a window.
type Kind string

// The windows.
const (
	Tumbling Kind = "tumbling"
	Hopping  Kind = "hopping"
	Session  Kind = "session"
	Deadline Kind = "deadline"
	Interval Kind = "interval"
	AsOf     Kind = "asof"
	Last     Kind = "last"
	First    Kind = "first"
	Nearest  Kind = "nearest"
	Table    Kind = "table"
	Lookup   Kind = "lookup"
)

// Kinds lists all the windows.
func Kinds() []Kind {
	return []Kind{Tumbling, Hopping, Session, Deadline, Interval, AsOf, Last, First, Nearest, Table, Lookup}
}

// Picks reports whether a left row meets at most one right row under k.
func (k Kind) Picks() bool {
	return slices.Contains([]Kind{AsOf, Last, First, Nearest, Table, Lookup}, k)
}

// A Rule names one of the rules.
type Rule string

// The rules. The first six give pairs and single rows, the next two give groups, and the last a left row with all
// its partners.
const (
	Inner      Rule = "inner"
	LeftOuter  Rule = "left"
	RightOuter Rule = "right"
	FullOuter  Rule = "full"
	Semi       Rule = "semi"
	Anti       Rule = "anti"
	CoGroup    Rule = "cogroup"
	Fold       Rule = "fold"
	Aggregate  Rule = "aggregate"
)

// Groups reports whether r gives one result for each span.
func (r Rule) Groups() bool { return r == CoGroup || r == Fold }

// A Combination is a window with a rule that it allows.
type Combination struct {
	Kind Kind
	Rule Rule
}

func (c Combination) String() string { return string(c.Kind) + "/" + string(c.Rule) }

// Combinations lists every window with every rule that it allows.
func Combinations() []Combination {
	var all []Combination
	for _, k := range Kinds() {
		for _, r := range []Rule{Inner, LeftOuter, RightOuter, FullOuter, Semi, Anti, CoGroup, Fold} {
			if (k == Interval || k.Picks()) && r.Groups() || k.Picks() && (r == RightOuter || r == FullOuter) {
				continue
			}
			all = append(all, Combination{k, r})
		}
	}
	return append(all, Combination{Interval, Aggregate})
}

// A Scenario is a join and the steps to play through it. A drain follows, as step len(Steps).
type Scenario struct {
	Settings
	Steps []Step
	// OwnWindow, if set, gives the spans and the lag. It has the shape of Kind.
	OwnWindow window.Window
	// OwnFilter, if set, stands in for WhileOpen and Ahead. It has the same Grace.
	OwnFilter watermark.Filter
}

// Settings describe a join.
type Settings struct {
	Combination
	Size         int64 // also a Session's gap, a Deadline's wait, and an AsOf's tolerance, where Max is no limit
	Hop, Offset  int64 // Hopping's step; its and Tumbling's offset
	Lower, Upper int64 // an Interval's bounds, and those of Last, First and Nearest, where -Max and Max are no limit
	History      int64 // a Table's, where 0 is for ever

	Deletes      bool // under Table and Lookup, a right row with the tag Delete ends its key
	FollowStream bool // under Table, the join's watermark is that of the left input

	Where     bool  // two rows meet only if their tags are equal
	WhileOpen bool  // the filter calls nothing late
	Grace     int64 // how long spans stay open past their end
	Ahead     int64 // if positive, a time more than this past the watermark is future
}

// Delete is the tag of a version that ends its key, if Settings.Deletes is set.
const Delete = 2

// Reach returns how far from an event its spans may end. A bound that is no limit counts as 0, and a Table's
// history counts as a bound. A join may hold a row that can give no more results for this much longer.
func (s Settings) Reach() int64 {
	if !s.Kind.Picks() {
		return max(s.Size, s.Upper, -s.Lower)
	}
	lower, upper := s.bounds()
	if lower == -Max {
		lower = 0
	}
	if upper == Max {
		upper = 0
	}
	return clamp(sum(max(lower, -lower), max(upper, -upper), s.History%Max))
}

// KeepsRights reports whether a key may keep one right row until the inputs end, because the window looks back without
// limit.
func (s Settings) KeepsRights() bool {
	lower, _ := s.bounds()
	return s.Kind.Picks() && lower == -Max
}

// KeepsLefts reports whether left rows, and their candidates, may wait until the inputs end, because the window looks
// ahead without limit.
func (s Settings) KeepsLefts() bool { return s.Kind.Picks() && s.Upper == Max }

// A Side is the input that a step belongs to. Left and Right equal those of package window.
type Side uint8

// The sides. Only a watermark can be for Both.
const (
	Left Side = iota
	Right
	Both
)

// A Key is a join key. Its anchor is 0 except under Deadline.
type Key struct {
	Name   string `yson:"name"`
	Anchor int64  `yson:"anchor"`
}

// A Step is an event or a watermark. An event is known by the index of its step.
type Step struct {
	Watermark bool
	Side      Side
	Time      int64
	Key       Key
	Tag       int
	// Refused says that something beyond the settings, such as a limit, turns the event away.
	// Its verdict is then Overflow, unless an earlier one applies.
	Refused bool
}

// The verdicts, spelled as join.Verdict prints them.
const (
	Accepted = "accepted"
	Late     = "late"
	Future   = "future"
	Outside  = "outside"
	Overflow = "overflow"
)

// Refusing returns a copy of sc in which the events that got the verdict Overflow are marked Refused.
func (sc Scenario) Refusing(verdicts []string) Scenario {
	sc.Steps = slices.Clone(sc.Steps)
	for i := range sc.Steps {
		sc.Steps[i].Refused = verdicts[i] == Overflow
	}
	return sc
}

// GoString gives a line for each step, which is how rapid reports a failure.
func (sc Scenario) GoString() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%#v", sc.Settings)
	for i, s := range sc.Steps {
		fmt.Fprintf(&b, "\n%4d: %-5s ", i, [...]string{"left", "right", "both"}[s.Side])
		if s.Watermark {
			fmt.Fprintf(&b, "watermark %d", s.Time)
		} else {
			fmt.Fprintf(&b, "time %d key {%.9s %d} tag %d", s.Time, s.Key.Name, s.Key.Anchor, s.Tag)
		}
	}
	return b.String()
}
