package oracle

import (
	"slices"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

// A Row is an event of either side, as the real join holds it.
type Row struct {
	ID  int `yson:"id"` // the index of its step
	Tag int `yson:"tag"`
}

// A Join is the real join of a scenario. Its results lack Step and Closes.
type Join = join.Join[Row, Row, Key, Result]

// Build returns the real join that the settings describe.
func Build(s Settings) (*Join, error) {
	return join.New(s.Window(), s.JoinRule(), s.Options())
}

// Options returns the real options.
func (s Settings) Options() *join.Options {
	return &join.Options{Filter: s.Filter(), FollowStream: s.FollowStream}
}

// Window returns the real window.
func (s Settings) Window() window.Window {
	size, offset := time.Duration(s.Size), time.Duration(s.Offset)
	lower, upper := time.Duration(s.Lower), time.Duration(s.Upper)
	return map[Kind]window.Window{
		Tumbling: window.Tumbling{Size: size, Offset: offset},
		Hopping:  window.Hopping{Size: size, Step: time.Duration(s.Hop), Offset: offset},
		Session:  window.Session{Gap: size},
		Deadline: window.Deadline{Wait: size},
		Interval: window.Interval{Lower: lower, Upper: upper},
		AsOf:     window.AsOf{Tolerance: size},
		Last:     window.Last{Lower: lower, Upper: upper},
		First:    window.First{Lower: lower, Upper: upper},
		Nearest:  window.Nearest{Lower: lower, Upper: upper},
		Table:    window.Table{History: s.history()},
		Lookup:   window.Lookup{},
	}[s.Kind]
}

// Filter returns the real filter.
func (s Settings) Filter() watermark.Filter {
	f := watermark.Strict(time.Duration(s.Grace))
	if s.WhileOpen {
		f = watermark.WhileOpen(time.Duration(s.Grace))
	}
	if s.Ahead > 0 {
		f = watermark.FutureGuard(f, time.Duration(s.Ahead))
	}
	return f
}

// JoinRule returns the real rule, with its Where, Anchor and Deletes.
func (s Settings) JoinRule() join.Rule[Row, Row, Key, Result] {
	rule := s.bareRule()
	if s.Where {
		rule = rule.Where(func(l, r Row) bool { return l.Tag == r.Tag })
	}
	if s.Kind == Deadline {
		rule = rule.Anchor(func(k Key) window.Time { return window.Time(k.Anchor) })
	}
	if s.Deletes {
		rule = rule.Deletes(func(r Row) bool { return r.Tag == Delete })
	}
	return rule
}

// IDs is the accumulator of the real Fold.
type IDs struct {
	Left  []int `yson:"left"`
	Right []int `yson:"right"`
}

func (s Settings) bareRule() join.Rule[Row, Row, Key, Result] {
	type at = join.At[Key]
	result := func(a at, ids IDs) (Result, bool) {
		return Result{Key: a.Key, Left: ids.Left, Right: ids.Right, Time: int64(a.Time), Start: int64(a.Span.Start), End: int64(a.Span.End)}, true
	}
	pair := func(a at, l, r *Row) Result {
		var ids IDs
		if l != nil {
			ids.Left = []int{l.ID}
		}
		if r != nil {
			ids.Right = []int{r.ID}
		}
		out, _ := result(a, ids)
		return out
	}
	alone := func(a at, l Row) Result { return pair(a, &l, nil) }
	addLeft := func(ids *IDs, l Row) { ids.Left = append(ids.Left, l.ID) }
	addRight := func(ids *IDs, r Row) { ids.Right = append(ids.Right, r.ID) }

	switch s.Rule {
	case Inner:
		return join.Inner(func(a at, l, r Row) Result { return pair(a, &l, &r) })
	case LeftOuter:
		return join.LeftOuter(func(a at, l Row, r *Row) Result { return pair(a, &l, r) })
	case RightOuter:
		return join.RightOuter(func(a at, l *Row, r Row) Result { return pair(a, l, &r) })
	case FullOuter:
		return join.FullOuter(pair)
	case Semi:
		return join.Semi[Row](alone)
	case Anti:
		return join.Anti[Row](alone)
	case Aggregate:
		merge := func(earlier, later IDs) IDs { return IDs{Right: slices.Concat(earlier.Right, later.Right)} }
		return join.Aggregate(addRight, merge, func(a at, l Row, ids IDs) (Result, bool) {
			return result(a, IDs{[]int{l.ID}, ids.Right})
		})
	case CoGroup:
		return join.CoGroup(func(a at, left, right []Row) (Result, bool) {
			var ids IDs
			for _, l := range left {
				addLeft(&ids, l)
			}
			for _, r := range right {
				addRight(&ids, r)
			}
			return result(a, ids)
		})
	}
	if s.Kind != Session {
		return join.Fold(addLeft, addRight, result)
	}
	return join.MergingFold(addLeft, addRight, func(earlier, later IDs) IDs {
		return IDs{append(earlier.Left, later.Left...), append(earlier.Right, later.Right...)}
	}, result)
}

// history returns a Table's History. A rule with deletes must state even one that has no limit.
func (s Settings) history() time.Duration {
	if s.History == 0 && s.Deletes {
		return window.Forever
	}
	return time.Duration(s.History)
}
