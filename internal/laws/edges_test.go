package laws

import (
	"fmt"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/oracle"
)

// everySmallJoin lists each window with durations of a few nanoseconds, under a rule that reports rows when they close.
func everySmallJoin() (all []oracle.Settings) {
	for a := int64(1); a <= 4; a++ {
		for _, kind := range kinds {
			s := oracle.Settings{Combination: oracle.Combination{Kind: kind, Rule: oracle.FullOuter}, Size: a, Offset: 1}
			if kind.Picks() {
				s.Rule = oracle.LeftOuter
			}
			switch kind {
			case oracle.Interval, oracle.Last, oracle.First, oracle.Nearest:
				bounds := [][2]int64{{-a - 1, -a}, {-a, a}, {a, a + 1}}
				if kind.Picks() && a%2 == 0 { // these are slow to test, so they take turns with the bounds that are no limit
					bounds = [][2]int64{{-oracle.Max, a - 3}, {a - 3, oracle.Max}}
				}
				for _, bounds := range bounds {
					s.Lower, s.Upper, s.Size = bounds[0], bounds[1], 0
					all = append(all, s)
				}
				continue
			case oracle.Hopping:
				s.Hop = (a + 1) / 2
			case oracle.Table:
				s.Size, s.History = 0, a-1
			}
			all = append(all, s)
		}
	}
	return all
}

// A scenarioFailer adds its scenario to a failure.
type scenarioFailer struct {
	*testing.T
	sc oracle.Scenario
}

func (f scenarioFailer) Fatalf(format string, args ...any) {
	f.T.Fatalf("%s\n%#v", fmt.Sprintf(format, args...), f.sc)
}

// A bound that is clamped too early is wrong by a few nanoseconds, which a drawn watermark seldom hits.
// Here the watermark takes every value near an end of time.
func TestEveryWatermarkNearTheEnds(t *testing.T) {
	const width = 10
	for _, s := range everySmallJoin() {
		for s.Grace = 0; s.Grace <= 3; s.Grace++ {
			for _, first := range []int64{oracle.Min, oracle.Max - width} {
				sc := oracle.Scenario{Settings: s}
				for i := range int64(width + 1) {
					// Each of the first two is alone in its key. The others meet.
					for n, name := range []string{fmt.Sprint("l", i), fmt.Sprint("r", i), "both", "both"} {
						key := oracle.Key{Name: name}
						if s.Kind == oracle.Deadline {
							key.Anchor = first + i
						}
						sc.Steps = append(sc.Steps, oracle.Step{Side: oracle.Side(n % 2), Time: first + i, Key: key})
					}
				}
				for i := range int64(width) {
					sc.Steps = append(sc.Steps, oracle.Step{Watermark: true, Side: oracle.Both, Time: first + i + 1})
				}
				f := scenarioFailer{t, sc}
				checkLaws(f, sc, newPlayer(f, sc, build(f, sc, limits{}), nil).finish())
			}
		}
	}
}

// Rows of one time fill several nodes of a key's tree, and a span's bound falls on each such time.
func TestManyRowsOfOneTime(t *testing.T) {
	for _, s := range everySmallJoin() {
		for _, many := range []oracle.Side{oracle.Left, oracle.Right} {
			sc := oracle.Scenario{Settings: s}
			for i := range int64(100) {
				sc.Steps = append(sc.Steps, oracle.Step{Side: many, Time: -i % 2})
			}
			for at := int64(-6); at <= 5; at++ {
				sc.Steps = append(sc.Steps, oracle.Step{Side: 1 - many, Time: at})
			}
			f := scenarioFailer{t, sc}
			checkLaws(f, sc, newPlayer(f, sc, build(f, sc, limits{}), nil).finish())
		}
	}
}
