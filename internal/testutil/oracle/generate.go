package oracle

import (
	"math/rand/v2"
	"strings"

	"pgregory.net/rapid"
)

// Second is the unit of [InSeconds], and LastSecond the latest time, in that unit, that Flow takes.
const (
	Second     int64 = 1_000_000_000
	LastSecond int64 = 4_102_434_000
)

// Scenarios draws scenarios for one window and rule. They have few keys, and times that lie close together near Min, 0
// or Max, so that events often fall exactly on a bound. Some have durations of centuries, which make sums overflow.
// Some have one key with hundreds of rows or spans.
func Scenarios(c Combination) *rapid.Generator[Scenario] {
	return rapid.Custom(func(t *rapid.T) Scenario {
		d := drawer{t: t, unit: 1, least: Min, most: Max}
		if chance(t, "huge", 6) {
			// A few of these units, give or take a nanosecond, cross all of time.
			d.unit, d.jitter = pick[int64](t, "unit", 1<<59, 1<<60, 1<<61), 1
		}
		sc := d.scenario(c, pick(t, "origin", 0, Min, Max))
		sc.FollowStream = c.Kind == Table && chance(t, "follow stream", 3)
		return sc
	})
}

// HotKeys draws scenarios in which two keys hold hundreds of rows or spans each, among some keys with a few.
func HotKeys(c Combination) *rapid.Generator[Scenario] { return hotKeys(c, 150, 300, 700) }

// HugeKeys is like [HotKeys], with thousands. [Solve] is too slow for these.
func HugeKeys(c Combination) *rapid.Generator[Scenario] { return hotKeys(c, 5000) }

func hotKeys(c Combination, events ...int64) *rapid.Generator[Scenario] {
	return rapid.Custom(func(t *rapid.T) Scenario {
		sc := drawer{t: t, unit: 1, least: Min, most: Max}.crowded(c, 0, events...)
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "keys"), 0))
		// A checkpoint names a long key by its hash, and cuts the head of a very long one into several records.
		names := strings.Split("bbbbbbbbbbcdefgh", "")
		if chance(t, "long keys", 4) {
			for i := range names {
				names[i] = strings.Repeat(names[i], 1500)
			}
			names[len(names)-1] = strings.Repeat("h", 70_000)
		}
		for i := range sc.Steps {
			if n := rng.IntN(40); n < len(names) && !sc.Steps[i].Watermark {
				sc.Steps[i].Key.Name = names[n]
			}
		}
		return sc
	})
}

// InSeconds is like [Scenarios], but every duration is whole seconds, or no limit, and every time, anchor and
// watermark is a whole second from 1 to [LastSecond]. Times lie near either end or between, and a span may pass them.
// It never sets FollowStream.
func InSeconds(c Combination) *rapid.Generator[Scenario] {
	return rapid.Custom(func(t *rapid.T) Scenario {
		d := drawer{t: t, unit: Second, least: Second, most: LastSecond * Second}
		return d.scenario(c, pick(t, "origin", 1_700_000_000*Second, d.least, d.most))
	})
}

// Resized draws other durations and another grace for the join of sc, on the same scale.
func Resized(sc Scenario) *rapid.Generator[Settings] {
	return rapid.Custom(func(t *rapid.T) Settings {
		d := drawer{t: t, unit: 1}
		switch longest := max(sc.Reach(), sc.Grace); {
		case longest > 1<<58:
			d.unit, d.jitter = 1<<60, 1
		case longest >= Second:
			d.unit = Second
		}
		s := d.settings(sc.Combination, 1)
		s.Where, s.Deletes, s.FollowStream = sc.Where, sc.Deletes, sc.FollowStream
		return s
	})
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// chance is true about once in n, and shrinks to false. It hashes what it draws, because rapid favours the ends of a
// range.
func chance(t *rapid.T, label string, n int) bool {
	return rapid.Uint32().Draw(t, label)*2654435761>>8%uint32(n) == uint32(n-1)
}

// A drawer draws times and durations on one scale.
type drawer struct {
	t            *rapid.T
	unit, jitter int64 // a value is a whole number of units, give or take the jitter
	least, most  int64 // the range of times
}

// offset returns base + n units, held within least and most.
func (d drawer) offset(base, n int64) int64 {
	x := sum(n)
	return min(max(clamp(plus(x.Mul(x, sum(d.unit)), base)), d.least), d.most)
}

// shake adds the jitter to x.
func (d drawer) shake(x int64) int64 {
	if d.jitter == 0 {
		return x
	}
	return clamp(sum(x, rapid.Int64Range(-d.jitter, d.jitter).Draw(d.t, "jitter")))
}

// duration draws a duration of from to to units.
func (d drawer) duration(label string, from, to int64) int64 {
	d.least, d.most = -Max, Max
	x := d.shake(d.offset(0, rapid.Int64Range(from, to).Draw(d.t, label)))
	return max(x, d.offset(0, from))
}

// settings draws a join whose spans are up to 8*stretch units long.
func (d drawer) settings(c Combination, stretch int64) Settings {
	s := Settings{Combination: c}
	switch c.Kind {
	case Tumbling, Hopping:
		s.Size, s.Offset = d.duration("size", 1, 8*stretch), d.duration("offset", -9, 9)
		if c.Kind == Hopping {
			s.Hop = min(d.duration("hop", stretch, 8*stretch), s.Size)
		}
	case Session:
		s.Size = d.duration("gap", 1, 5)
	case Deadline:
		s.Size = d.duration("wait", 1, 8*stretch)
	case Interval, Last, First, Nearest:
		s.Lower, s.Upper = d.duration("lower", -6*stretch, 6*stretch), d.duration("upper", -6*stretch, 6*stretch)
		s.Lower, s.Upper = min(s.Lower, s.Upper), max(s.Lower, s.Upper)
		if c.Kind != Interval && chance(d.t, "no lower limit", 4) {
			s.Lower = -Max
		}
		if c.Kind != Interval && chance(d.t, "no upper limit", 5) {
			s.Upper = Max
		}
	case Lookup:
		s.Deletes = !chance(d.t, "no deletes", 5)
	case Table:
		s.Deletes = !chance(d.t, "no deletes", 5)
		if !chance(d.t, "no history", 3) {
			s.History = d.duration("history", 1, 8*stretch)
		}
	case AsOf:
		s.Size = Max
		if !chance(d.t, "forever", 3) {
			s.Size = d.duration("tolerance", 0, 6*stretch)
		}
	}
	s.Where = !c.Rule.Groups() && chance(d.t, "where", 3)
	s.WhileOpen = chance(d.t, "while open", 3)
	if chance(d.t, "has grace", 3) {
		s.Grace = d.duration("grace", 1, 4)
	}
	if stretch == 1 && chance(d.t, "has guard", 5) {
		s.Ahead = d.duration("ahead", 1, 12)
	}
	return s
}

func (d drawer) scenario(c Combination, origin int64) Scenario {
	if d.jitter == 0 && chance(d.t, "crowded", 25) {
		return d.crowded(c, origin, 150, 300, 700)
	}
	sc := Scenario{Settings: d.settings(c, 1)}
	// Each step is drawn apart from the others, and placed afterwards, so that rapid can drop any of them.
	type move struct {
		Step
		pace, anchor int64
		wild         bool
	}
	paces := []int64{0, 1, 0, 1, 0, 0, 1, 2, 0, 1, 0, 0, 1, 40, 2, 1, 0}
	if d.jitter != 0 {
		paces = []int64{0, 0, 0, 1, 0, 0}
	}
	one := rapid.Custom(func(t *rapid.T) move {
		m := move{pace: pick(t, "pace", paces...), wild: chance(t, "wild", 60)}
		m.Watermark = chance(t, "watermark", 4)
		if m.Watermark {
			m.Side, m.Time = pick(t, "side", Both, Both, Left, Right), rapid.Int64Range(-5, 1).Draw(t, "time")
			return m
		}
		m.Side, m.Time = pick(t, "side", Left, Right), rapid.Int64Range(-5, 3).Draw(t, "time")
		m.Key.Name, m.Tag = pick(t, "key", "a", "a", "b", "c"), pick(t, "tag", 0, 1)
		if (c.Kind == Table || c.Kind == Lookup) && m.Side == Right { // they come further behind, and some delete
			m.Time -= pick[int64](t, "behind", 0, 0, 5, 12)
			m.Tag = pick(t, "version", m.Tag, m.Tag, Delete)
		}
		m.anchor = rapid.Int64Range(0, 3).Draw(t, "anchor")
		return m
	})
	now, last := rapid.Int64Range(-4, 4).Draw(d.t, "start"), Max
	switch origin {
	case d.least:
		now += 5
	case d.most:
		now, last = now-7, -2 // beyond the end of time nothing happens
	}
	for _, run := range rapid.SliceOfN(rapid.SliceOfN(one, 1, 12), 1, 8).Draw(d.t, "steps") {
		for _, m := range run {
			now = min(now+m.pace, last)
			if m.wild {
				m.Time = pick[int64](d.t, "far", -1<<62, 1<<62, -50, 50)
			}
			m.Time = d.shake(d.offset(origin, now+m.Time))
			if m.Time == Max && m.Watermark && !m.wild {
				m.Time-- // or most steps near Max would be late
			}
			if c.Kind == Deadline && !m.Watermark {
				m.Key.Anchor = d.offset(origin, (now-m.anchor)&^3)
			}
			sc.Steps = append(sc.Steps, m.Step)
		}
	}
	return sc
}

// crowded draws one key that holds many events at once, in few spans or in many. Their number is one of those given.
// They all come from one seed, because it would take rapid too long to draw and to shrink each.
func (d drawer) crowded(c Combination, origin int64, events ...int64) Scenario {
	n := pick(d.t, "events", events...)
	width := pick(d.t, "width", 8*n, n, 3) // how many units their times cover
	stretch := pick(d.t, "stretch", 1, width/8+1)
	order := pick(d.t, "order", "random", "ascending", "descending")
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(d.t, "seed"), 0))
	sc := Scenario{Settings: d.settings(c, stretch)}
	if origin == d.most {
		origin = d.offset(origin, -width-1)
	}
	key := Key{Name: "a"}
	if c.Kind == Deadline {
		key.Anchor = d.offset(origin, width-1)
	}
	// With one side rare, the other fills a tree and the pairs stay few.
	share := []float64{0.01, 0.99, 0.5}[rng.IntN(3)]
	dense := width == 3 || stretch > 1 || c.Kind == Deadline || c.Kind == Session && width == n
	if dense && !c.Kind.Picks() && share == 0.5 && n > 150 {
		share = 0.01
	}
	for i := range n {
		at := map[string]int64{"random": rng.Int64N(width), "ascending": i * width / n, "descending": (n - 1 - i) * width / n}[order]
		e := Step{Time: d.offset(origin, 1+at), Key: key, Tag: rng.IntN(2)}
		if rng.Float64() < share {
			e.Side = Right
		}
		if (c.Kind == Table || c.Kind == Lookup) && e.Side == Right && rng.IntN(4) == 0 {
			e.Tag = Delete
		}
		sc.Steps = append(sc.Steps, e)
		if i > n/2 && rng.Int64N(n) < 12 {
			sc.Steps = append(sc.Steps, Step{Watermark: true, Side: Both, Time: d.offset(origin, (i-n/2)*width/n)})
		}
	}
	return sc
}
