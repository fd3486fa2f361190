package main

import (
	"context"
	"slices"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

type key struct {
	name   string
	anchor window.Time
}

type row struct {
	id      string
	tag     float64
	deletes bool // under a table, this version ends its key
}

// ids names the rows of each side that are in a result. It is also the accumulator of the rules fold and aggregate.
type ids struct {
	Left  []string `json:"left"`
	Right []string `json:"right"`
}

func (s *ids) addLeft(l row)  { s.Left = append(s.Left, l.id) }
func (s *ids) addRight(r row) { s.Right = append(s.Right, r.id) }

type (
	at   = join.At[key]
	rule = join.Rule[row, row, key, ids]
)

var rules = map[string]rule{
	"inner": join.Inner(func(a at, l, r row) ids { return pair(a, &l, &r) }),
	"left":  join.LeftOuter(func(a at, l row, r *row) ids { return pair(a, &l, r) }),
	"right": join.RightOuter(func(a at, l *row, r row) ids { return pair(a, l, &r) }),
	"full":  join.FullOuter(pair),
	"semi":  join.Semi[row](alone),
	"anti":  join.Anti[row](alone),
	"cogroup": join.CoGroup(func(_ at, left, right []row) (s ids, _ bool) {
		for _, l := range left {
			s.addLeft(l)
		}
		for _, r := range right {
			s.addRight(r)
		}
		return s, true
	}),
	"fold": join.MergingFold((*ids).addLeft, (*ids).addRight,
		func(a, b ids) ids { return ids{append(a.Left, b.Left...), append(a.Right, b.Right...)} },
		func(_ at, s ids) (ids, bool) { return s, true }),
	"aggregate": join.Aggregate((*ids).addRight,
		func(a, b ids) ids { return ids{Right: slices.Concat(a.Right, b.Right)} },
		func(_ at, l row, s ids) (ids, bool) { return ids{[]string{l.id}, s.Right}, true }),
}

func pair(_ at, l, r *row) (s ids) {
	if l != nil {
		s.addLeft(*l)
	}
	if r != nil {
		s.addRight(*r)
	}
	return s
}

func alone(a at, l row) ids { return pair(a, &l, nil) }

// An outcome is the line printed for a scenario. It has the name, and either an error or the four lists.
type outcome struct {
	Name       string        `json:"name"`
	Error      string        `json:"error,omitzero"`
	Results    []result      `json:"results,omitzero"`
	Rejected   []rejection   `json:"rejected,omitzero"`
	Keys       []int         `json:"keys,omitzero"`
	Watermarks []window.Time `json:"watermarks,omitzero"`
}

type result struct {
	Key string `json:"key"`
	ids
	Time window.Time `json:"time"`
	Step int         `json:"step"`
}

type rejection struct {
	ID      string `json:"id"`
	Verdict string `json:"verdict"`
}

// play runs a scenario to its end. Settings that join.New refuses are part of the outcome, and no error.
func play(ctx context.Context, sc scenario) (outcome, error) {
	rule := sc.rule
	if sc.where {
		rule = rule.Where(func(l, r row) bool { return l.tag == r.tag })
	}
	if sc.window.Shape() == window.PerKey {
		rule = rule.Anchor(func(k key) window.Time { return k.anchor })
	}
	if shape := sc.window.Shape(); shape == window.Versions || shape == window.Current {
		rule = rule.Deletes(func(r row) bool { return r.deletes })
	}
	j, err := join.New(sc.window, rule, &join.Options{Filter: sc.filter, FollowStream: sc.followStream})
	if err != nil {
		return outcome{Name: sc.name, Error: err.Error()}, nil
	}

	out := outcome{Name: sc.name, Results: []result{}, Rejected: []rejection{}, Watermarks: []window.Time{}}
	r := join.NewRunner(j, func(_ context.Context, a at, s ids) error {
		s = ids{append([]string{}, s.Left...), append([]string{}, s.Right...)} // [], not null
		out.Results = append(out.Results, result{a.Key.name, s, a.Time, len(out.Watermarks)})
		return nil
	})
	for _, s := range sc.steps {
		verdict := join.Accepted
		switch {
		case s.Watermark != nil && s.Side == "":
			err = r.Advance(ctx, *s.Watermark)
		case s.Watermark != nil:
			err = r.AdvanceSide(ctx, sides[s.Side], *s.Watermark)
		case sides[s.Side] == window.Left:
			verdict, err = r.Left(ctx, key{s.Key, s.Anchor}, s.Time, row{s.ID, s.Tag, s.Delete})
		default:
			verdict, err = r.Right(ctx, key{s.Key, s.Anchor}, s.Time, row{s.ID, s.Tag, s.Delete})
		}
		if err != nil {
			return out, err
		}
		if verdict != join.Accepted {
			out.Rejected = append(out.Rejected, rejection{s.ID, verdict.String()})
		}
		out.Keys = append(out.Keys, r.Stats().Keys)
		out.Watermarks = append(out.Watermarks, r.OutputWatermark())
	}
	err = r.Drain(ctx)
	out.Keys = append(out.Keys, r.Stats().Keys)
	return out, err
}
