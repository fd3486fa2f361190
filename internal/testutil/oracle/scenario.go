// Package oracle says what a join must do, for tests to compare with. [Solve] is a batch join of nested
// loops in exact arithmetic, with no state or timers, and shares no code with the operator or the windows.
// [Scenarios] draws its inputs, and [Build] makes the real join for one.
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

// A Kind names one of the six windows.
type Kind string

// The windows.
const (
	Tumbling Kind = "tumbling"
	Hopping  Kind = "hopping"
	Session  Kind = "session"
	Deadline Kind = "deadline"
	Interval Kind = "interval"
	AsOf     Kind = "asof"
)

// A Rule names one of the eight rules.
type Rule string

// The rules. The first six give pairs and single rows, the last two give groups.
const (
	Inner      Rule = "inner"
	LeftOuter  Rule = "left"
	RightOuter Rule = "right"
	FullOuter  Rule = "full"
	Semi       Rule = "semi"
	Anti       Rule = "anti"
	CoGroup    Rule = "cogroup"
	Fold       Rule = "fold"
)

// Groups reports whether r gives one result for each span.
func (r Rule) Groups() bool { return r == CoGroup || r == Fold }

// A Combination is a window with a rule that it allows.
type Combination struct {
	Kind Kind
	Rule Rule
}

func (c Combination) String() string { return string(c.Kind) + "/" + string(c.Rule) }

// Combinations lists all 42.
func Combinations() []Combination {
	var all []Combination
	for _, k := range []Kind{Tumbling, Hopping, Session, Deadline, Interval, AsOf} {
		for _, r := range []Rule{Inner, LeftOuter, RightOuter, FullOuter, Semi, Anti, CoGroup, Fold} {
			if (k == Interval || k == AsOf) && r.Groups() || k == AsOf && (r == RightOuter || r == FullOuter) {
				continue
			}
			all = append(all, Combination{k, r})
		}
	}
	return all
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
	Lower, Upper int64 // Interval

	Where     bool  // two rows meet only if their tags are equal
	WhileOpen bool  // the filter calls nothing late
	Grace     int64 // how long spans stay open past their end
	Ahead     int64 // if positive, a time more than this past the watermark is future
}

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

// The verdicts, as the operator's print.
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
			fmt.Fprintf(&b, "time %d key %v tag %d", s.Time, s.Key, s.Tag)
		}
	}
	return b.String()
}
