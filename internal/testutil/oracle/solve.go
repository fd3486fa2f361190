package oracle

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/streamjoin/streamjoin/window"
)

// A Solution is what a Runner must give for a scenario.
type Solution struct {
	Verdicts   []string // for each step; empty for a watermark
	Watermarks []int64  // the join's, after each step and after the drain
	Output     []int64  // the output watermark, likewise
	Results    []Result // by Step, and within a step by Closes
	Held       []Held
}

// Held says for how long a join holds an accepted event in one of its spans. It must hold the event while the
// watermark is below Needed. Once the watermark has reached Until, and the step From has been played, it has no reason
// to.
type Held struct {
	Step          int
	Needed, Until int64
	From          int // 0 except for a Table's version, which only the arrival of another can replace
	Replaced      int // if not 0, the step from which a Lookup's row is gone, whatever the watermark
}

// A Result is one output of a join.
type Result struct {
	Key Key
	// Left and Right are the steps of its events: for CoGroup in order of time and then arrival, and
	// for Fold as an accumulator that appends has them, with sessions merged before the event that joins them.
	Left, Right []int
	Time        int64
	// Start and End are the span: the group's, or under Interval and the windows that pick, that of the left row, or of
	// a lone right one.
	Start, End int64
	Step       int   // the step that makes it certain
	Closes     int64 // the watermark that releases it, or Min if an event does
}

// Solve computes what the scenario must give.
func Solve(sc Scenario) Solution {
	s := solver{Scenario: sc}
	var keys []Key
	byKey := map[Key][]event{}
	inputs := [2]int64{Min, Min}
	for i, step := range append(slices.Clip(sc.Steps), Step{Watermark: true, Side: Both, Time: Max}) {
		verdict := ""
		for side := range inputs {
			if step.Watermark && (step.Side == Both || step.Side == Side(side)) {
				inputs[side] = max(inputs[side], step.Time)
			}
		}
		mark := min(inputs[0], inputs[1])
		if sc.FollowStream || sc.Kind == Lookup {
			mark = inputs[Left]
		}
		if !step.Watermark {
			e := event{Step: step, id: i, spans: sc.spans(step)}
			verdict = sc.verdict(e, mark)
			if verdict == Accepted {
				if byKey[e.Key] == nil {
					keys = append(keys, e.Key)
				}
				byKey[e.Key] = append(byKey[e.Key], e)
			}
		}
		s.Verdicts = append(s.Verdicts, verdict)
		s.Watermarks = append(s.Watermarks, mark)
		s.Output = append(s.Output, sc.output(mark))
	}
	s.Verdicts = s.Verdicts[:len(sc.Steps)]
	for _, key := range keys {
		s.join(byKey[key])
	}
	slices.SortStableFunc(s.Results, func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Closes, b.Closes))
	})
	return s.Solution
}

// Compare orders results by what they hold, and ignores when they come. It sorts two lists for comparison.
func Compare(a, b Result) int {
	return cmp.Or(
		cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.Anchor, b.Key.Anchor),
		slices.Compare(a.Left, b.Left), slices.Compare(a.Right, b.Right),
		cmp.Compare(a.Time, b.Time), cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
}

type event struct {
	Step
	id      int
	spans   []span
	settles int64 // for a left row under a window that picks, the watermark that releases its result
}

// A span is half-open, and exact: its bounds may lie beyond Min and Max.
type span struct{ start, end *big.Int }

func (s span) holds(t int64) bool {
	if s.start.IsInt64() && s.end.IsInt64() { // the same, without the garbage
		return s.start.Int64() <= t && t < s.end.Int64()
	}
	x := big.NewInt(t)
	return s.start.Cmp(x) <= 0 && x.Cmp(s.end) < 0
}

func sum(terms ...int64) *big.Int {
	total := new(big.Int)
	for _, t := range terms {
		total.Add(total, big.NewInt(t))
	}
	return total
}

func plus(x *big.Int, d int64) *big.Int { return new(big.Int).Add(x, big.NewInt(d)) }

func clamp(x *big.Int) int64 {
	switch {
	case x.IsInt64():
		return x.Int64()
	case x.Sign() < 0:
		return Min
	}
	return Max
}

// spans returns an event's spans.
func (sc Scenario) spans(e Step) []span {
	if sc.OwnWindow == nil {
		return sc.Settings.spans(e)
	}
	var spans []span
	for _, own := range sc.OwnWindow.Assign(nil, window.Event{Side: window.Side(e.Side), Time: window.Time(e.Time), Anchor: window.Time(e.Key.Anchor)}) {
		if sp := (span{sum(int64(own.Start)), sum(int64(own.End))}); sc.Kind != Deadline || sp.holds(e.Time) {
			spans = append(spans, sp)
		}
	}
	return spans
}

func (s Settings) spans(e Step) []span {
	t := e.Time
	switch s.Kind {
	case Tumbling, Hopping:
		hop := cmp.Or(s.Hop, s.Size)
		age := new(big.Int).Sub(sum(t), sum(s.Offset))
		var spans []span
		for start := sum(t, -age.Mod(age, sum(hop)).Int64()); ; start = plus(start, -hop) {
			next := span{start, plus(start, s.Size)}
			if !next.holds(t) {
				slices.Reverse(spans)
				return spans
			}
			spans = append(spans, next)
		}
	case Session:
		return []span{{sum(t), sum(t, s.Size)}}
	case Deadline:
		if all := (span{sum(Min), sum(e.Key.Anchor, s.Size)}); all.holds(t) {
			return []span{all}
		}
		return nil
	case Interval:
		if e.Side == Left {
			return []span{{sum(t, s.Lower), sum(t, s.Upper, 1)}}
		}
		return []span{{sum(t, -s.Upper), sum(t, -s.Lower, 1)}}
	}
	return []span{s.candidates(e)}
}

// closes returns the least watermark at which sp is closed.
func (s Settings) closes(sp span) int64 { return clamp(plus(sp.end, s.Grace)) }

// filter says what the filter makes of a time at a watermark.
func (sc Scenario) filter(t, mark int64) (late, future bool) {
	if sc.OwnFilter != nil {
		admits := sc.OwnFilter.Admits(window.Time(mark))
		return t < int64(admits.Start), t >= int64(admits.End)
	}
	return !sc.WhileOpen && sc.behind(t, mark), sc.Ahead > 0 && mark != Min && sum(t).Cmp(sum(mark, sc.Ahead)) > 0
}

func (s Settings) behind(t, mark int64) bool { return sum(t, s.Grace).Cmp(sum(mark)) < 0 }

func (sc Scenario) verdict(e event, mark int64) string {
	fixed := sc.Kind == Tumbling || sc.Kind == Hopping || sc.Kind == Deadline
	late, future := sc.filter(e.Time, mark)
	late = late || !fixed && sc.behind(e.Time, mark)
	if sc.Kind == Table && e.Side == Right {
		late = sc.tooOld(e.Time, mark)
	}
	timeless := sc.Kind == Lookup && e.Side == Right
	if timeless {
		late, future = false, false
	}
	switch {
	case !timeless && (e.Time == Min || e.Time == Max):
		return Outside
	case future:
		return Future
	case late, mark == Max:
		return Late
	case fixed && slices.ContainsFunc(e.spans, func(sp span) bool { return mark >= sc.closes(sp) }):
		return Late
	case len(e.spans) == 0:
		return Outside
	case e.Refused:
		return Overflow
	}
	return Accepted
}

// Lag returns how far the output watermark trails the join's, beyond the grace.
func (s Settings) Lag() int64 {
	switch s.Kind {
	case Deadline:
		return s.Size
	case Interval:
		return max(s.Upper, -s.Lower, 0)
	case Last, First, Nearest:
		return max(s.Upper, 0)
	}
	return 0
}

func (sc Scenario) output(mark int64) int64 {
	lag := sc.Lag()
	if sc.OwnWindow != nil {
		lag = int64(sc.OwnWindow.Lag())
	}
	if mark == Max {
		return Max
	}
	return clamp(sum(mark, -sc.Grace, -lag))
}

type solver struct {
	Scenario
	Solution
}

// join adds the results of one key's events, which are in order of arrival.
func (s *solver) join(events []event) {
	switch s.Kind {
	case Interval:
		if s.Rule == Aggregate {
			s.aggregate(events)
			return
		}
		for _, e := range events {
			s.hold(e, e.spans[0])
		}
		s.pairs(events, nil)
	case AsOf, Last, First, Nearest, Table:
		s.picks(events)
	case Lookup:
		s.lookUp(events)
	case Session:
		for _, g := range sessions(events) {
			s.group(g)
		}
	default:
		var groups []group
		index := map[[2]int64]int{}
		for _, e := range events {
			for _, sp := range e.spans {
				bounds := [2]int64{clamp(sp.start), clamp(sp.end)} // no span is long enough to be clamped at both ends
				if _, ok := index[bounds]; !ok {
					index[bounds], groups = len(groups), append(groups, group{span: sp})
				}
				g := &groups[index[bounds]]
				g.events = append(g.events, e)
			}
		}
		for _, g := range groups {
			s.group(g)
		}
	}
}

// aggregate is join for the rule Aggregate.
func (s *solver) aggregate(events []event) {
	lefts, rights := of(Left, events), byTime(of(Right, events))
	for _, l := range lefts {
		s.hold(l, l.spans[0])
		rows := []event{l}
		for _, r := range rights {
			if l.spans[0].holds(r.Time) && (!s.Where || l.Tag == r.Tag) {
				rows = append(rows, r)
			}
		}
		s.add(rows, nil, -1)
	}
	for _, r := range rights {
		s.hold(r, r.spans[0])
		for _, l := range lefts { // rows go in order of time, so one may stay for any left row that is not past it
			if h := &s.Held[len(s.Held)-1]; l.spans[0].start.Cmp(sum(r.Time)) <= 0 {
				h.Until = max(h.Until, s.closes(l.spans[0]))
			}
		}
	}
}

// A group is the events of one span, in order of arrival.
type group struct {
	span
	events []event
}

// sessions splits events into chains, earliest first.
func sessions(events []event) []group {
	var chains []group
	for _, e := range byTime(events) {
		if len(chains) == 0 || !chains[len(chains)-1].holds(e.Time) {
			chains = append(chains, group{span: e.spans[0]})
		}
		last := &chains[len(chains)-1]
		last.events = append(last.events, e)
		if e.spans[0].end.Cmp(last.end) > 0 {
			last.end = e.spans[0].end
		}
	}
	for _, chain := range chains {
		slices.SortFunc(chain.events, func(a, b event) int { return a.id - b.id })
	}
	return chains
}

// folded puts a session's events in the order in which a fold takes them. That is each of the sessions that
// existed before the last event arrived, earliest first, and then the last event, which joined them.
func folded(session []event) []event {
	var order []event
	last := len(session) - 1
	for _, part := range sessions(session[:last]) {
		order = append(order, folded(part.events)...)
	}
	return append(order, session[last])
}

func (s *solver) group(g group) {
	events, sp := g.events, g.span
	for _, e := range events {
		s.hold(e, sp)
	}
	switch {
	case !s.Rule.Groups():
		s.pairs(events, &sp)
		return
	case s.Rule == CoGroup:
		events = byTime(events)
	case s.Kind == Session:
		events = folded(events)
	}
	s.add(events, &sp, -1)
}

// pairs applies a pair rule to events that share a span or, if shared is nil, have each their own.
func (s *solver) pairs(events []event, shared *span) {
	rights := of(Right, events)
	matched := map[int]bool{}
	for _, l := range of(Left, events) {
		for _, r := range rights {
			if shared == nil && !l.spans[0].holds(r.Time) || s.Where && l.Tag != r.Tag {
				continue
			}
			met := max(l.id, r.id)
			if s.Kind == Session || s.Kind.Picks() {
				met = -1
			}
			if s.Rule == Semi && !matched[l.id] {
				s.add([]event{l}, shared, met)
			} else if s.Rule != Semi && s.Rule != Anti {
				s.add([]event{l, r}, shared, met)
			}
			matched[l.id], matched[r.id] = true, true
		}
	}
	alone := [2]bool{
		Left:  s.Rule == LeftOuter || s.Rule == FullOuter || s.Rule == Anti,
		Right: s.Rule == RightOuter || s.Rule == FullOuter,
	}
	for _, e := range events {
		if alone[e.Side] && !matched[e.id] {
			s.add([]event{e}, shared, -1)
		}
	}
}

// add records a result that is due at the step met or, if that is negative, when its span closes.
func (s *solver) add(events []event, shared *span, met int) {
	first := events[0]
	sp, time := first.spans[0], first.Time
	switch {
	case s.Kind == Deadline:
		time = first.Key.Anchor
	case s.Kind == Interval && s.Rule != Aggregate:
		time = max(time, events[len(events)-1].Time)
	case shared != nil:
		sp, time = *shared, clamp(shared.end)-1
	}
	r := Result{Key: first.Key, Time: time, Start: clamp(sp.start), End: clamp(sp.end), Step: met, Closes: Min}
	for _, e := range events {
		if e.Side == Left {
			r.Left = append(r.Left, e.id)
		} else {
			r.Right = append(r.Right, e.id)
		}
	}
	if met < 0 {
		closes := s.closes(sp)
		if s.Kind.Picks() {
			closes = first.settles
		}
		r.Step = s.stepAt(first.id, closes)
		if r.Step > first.id {
			r.Closes = closes
		}
	}
	s.Results = append(s.Results, r)
}

// hold records that e is held until its span sp closes.
func (s *solver) hold(e event, sp span) {
	closes := s.closes(sp)
	s.Held = append(s.Held, Held{Step: e.id, Needed: closes, Until: closes})
}

// stepAt returns the first step, from the given one on, after which the watermark has reached mark.
func (s *solver) stepAt(from int, mark int64) int {
	n, _ := slices.BinarySearch(s.Watermarks[from:], mark)
	return from + n
}

func of(side Side, events []event) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Side != side })
}

func byTime(events []event) []event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.Time, b.Time) })
}
