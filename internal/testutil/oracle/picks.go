package oracle

// This file solves the windows under which a left row picks one right row.

import (
	"cmp"
	"math/big"
	"slices"
)

// bounds returns the least and the greatest r - l of a window that picks. -Max and Max mean no limit.
func (s Settings) bounds() (lower, upper int64) {
	switch s.Kind {
	case AsOf:
		return -s.Size, 0
	case Table, Lookup:
		return -Max, 0
	}
	return s.Lower, s.Upper
}

// candidates returns the span that holds the times of e's possible partners.
func (s Settings) candidates(e Step) span {
	from, to := s.bounds()
	if e.Side == Right {
		from, to = -to, -from
	}
	sp := span{sum(e.Time, from), sum(e.Time, to, 1)}
	if from == -Max || s.Kind == Lookup {
		sp.start = sum(Min, Min)
	}
	if to == Max || s.Kind == Lookup {
		sp.end = sum(Max, Max)
	}
	return sp
}

// deletes reports whether e is a version that ends its key.
func (s Settings) deletes(e event) bool { return s.Deletes && e.Tag == Delete }

// tooOld reports whether a version at t is further behind the watermark than a Table's history allows.
func (s Settings) tooOld(t, mark int64) bool {
	return s.History%Max != 0 && sum(t, s.Grace, s.History).Cmp(sum(mark)) < 0
}

// past returns the least watermark at which the sum of the terms is behind the watermark less the grace.
func (s Settings) past(terms ...int64) int64 { return clamp(plus(sum(append(terms, 1)...), s.Grace)) }

// picks adds the results of one key's events, which are in order of arrival.
func (s *solver) picks(events []event) {
	rights := byTime(of(Right, events))
	wanted := map[int]int64{} // for a right row, when the last left row that has it as a candidate is settled
	for _, l := range of(Left, events) {
		rows := slices.DeleteFunc(slices.Clone(rights), func(r event) bool { return !l.spans[0].holds(r.Time) })
		l.settles = s.settles(l, rows)
		s.Held = append(s.Held, Held{Step: l.id, Needed: l.settles, Until: l.settles})
		for _, r := range rows {
			if earlier, ok := wanted[r.id]; !ok || l.settles > earlier {
				wanted[r.id] = l.settles
			}
		}
		if s.Kind == Table {
			settled := s.stepAt(l.id, l.settles)
			rows = slices.DeleteFunc(rows, func(r event) bool { return r.id > settled })
		}
		picked := []event{l}
		if len(rows) > 0 {
			best := slices.MinFunc(rows, func(a, b event) int { return s.prefer(l, a, b) })
			if !s.deletes(best) {
				picked = append(picked, best)
			}
		}
		s.pairs(picked, nil)
	}
	if s.Kind == Table {
		s.holdVersions(rights)
	} else {
		s.holdCandidates(rights, wanted)
	}
}

// lookUp is picks for Lookup.
func (s *solver) lookUp(events []event) {
	var value []event
	for _, e := range events {
		if e.Side == Left {
			e.settles = Min
			s.pairs(append([]event{e}, value...), nil)
			continue
		}
		if value != nil {
			s.Held[len(s.Held)-1].Replaced = e.id
		}
		value = nil
		if !s.deletes(e) {
			value, s.Held = []event{e}, append(s.Held, Held{Step: e.id, Needed: Max, Until: Max})
		}
	}
}

// settles returns the least watermark at which no event can change l's result. The candidates are in order of time.
func (s Settings) settles(l event, candidates []event) int64 {
	for _, r := range candidates {
		if s.Kind == First || s.Kind == Nearest && r.Time >= l.Time {
			return s.past(r.Time)
		}
	}
	return s.closes(l.spans[0])
}

// prefer is negative if l would pick a rather than b.
func (s Settings) prefer(l, a, b event) int {
	earlier, firstToArrive := cmp.Compare(a.Time, b.Time), cmp.Compare(a.id, b.id)
	switch s.Kind {
	case First:
		return cmp.Or(earlier, firstToArrive)
	case Nearest:
		if a.Time <= l.Time {
			firstToArrive = -firstToArrive
		}
		distance := func(r event) *big.Int { return new(big.Int).Sub(sum(r.Time), sum(l.Time)) }
		return cmp.Or(distance(a).CmpAbs(distance(b)), earlier, firstToArrive)
	}
	return -cmp.Or(earlier, firstToArrive)
}

// holdCandidates says how long the right rows are held, under the windows that pick other than Table.
// The rows are in order of time.
func (s *solver) holdCandidates(rights []event, wanted map[int]int64) {
	lower, upper := s.bounds()
	for i, r := range rights {
		// Any row can go once no left row that is waiting, or still to come, has it as a candidate.
		closes := s.closes(r.spans[0])
		h := Held{Step: r.id, Needed: Min, Until: closes}
		if settles, ok := wanted[r.id]; ok {
			h.Until = max(h.Until, settles)
		}
		first, last := i == 0, i == len(rights)-1
		switch {
		case s.OwnWindow != nil && s.Kind != AsOf: // its bounds are not known here
		case s.Kind == First && lower == -Max && !first: // every left row would rather have the first
			h.Until = min(h.Until, s.past(r.Time))
		case s.Kind == First:
			if first || rights[i-1].Time < r.Time {
				h.Needed = closes
			}
		case last:
			if first || rights[i-1].Time < r.Time || s.Kind != Nearest {
				h.Needed = closes
			}
		default: // the next row replaces it for every left row that has the next row as a candidate
			next := rights[i+1].Time
			h.Until = min(h.Until, s.past(next, max(-upper, 0)))
			if s.Kind != Nearest && next > r.Time && upper != Max {
				h.Needed = min(closes, s.past(next, -upper, -1))
			}
		}
		s.Held = append(s.Held, h)
	}
}

// holdVersions says how long a Table's versions are held. They are in order of time.
func (s *solver) holdVersions(versions []event) {
	replaced := len(s.Steps) // the first step at which a newer version has arrived and is behind the watermark
	for i, v := range slices.Backward(versions) {
		h := Held{Step: v.id, Needed: Max, Until: s.Watermarks[replaced], From: replaced}
		if i+1 < len(versions) {
			h.Needed = Min
		}
		if s.deletes(v) && s.History%Max != 0 {
			h.Needed = min(h.Needed, s.past(v.Time, s.History, -1))
			if forgotten := s.past(v.Time, s.History); s.stepAt(v.id, forgotten) < replaced {
				h.Until, h.From = forgotten, 0
			}
		}
		s.Held = append(s.Held, h)
		replaced = min(replaced, s.stepAt(v.id, s.past(v.Time)))
	}
}
