// Package workload generates the benchmark workloads and measures a join on them.
// docs/performance.md describes them. All times are milliseconds since the Unix epoch.
package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The settings of the joins.
const (
	Wait          = 10_000 // waitclick
	IntervalLower = -5_000 // Lower <= right - left <= Upper
	IntervalUpper = 5_000
	TumblingSize  = 10_000
	HotKeyLower   = -1
	HotKeyUpper   = 2
	OrdersUpper   = 5_000 // a payment counts from its order's time until this much later
)

// Batch is the number of events between two watermarks.
const Batch = 1000

const t0 = 1_700_000_000_000

// A Workload is a sequence of events, its watermarks and the results it must give.
type Workload[E any] struct {
	Name       string
	Events     []E     // in arrival order
	Watermarks []int64 // Watermarks[i] follows event (i+1)*Batch - 1; no later event is earlier than it
	Disorder   int64   // no event is this far behind an earlier one
	Want       Sum
}

// A Row is an event of interval, tumbling or hotkey.
type Row struct {
	Key, Value uint64
	Time       int64
	Side       uint8 // Left or Right
}

// The values of Row.Side.
const (
	Left = iota
	Right
)

// An Ad is an event of waitclick. Its key is (HitID, HitTime).
type Ad struct {
	HitID   string // 16 characters
	HitTime int64
	Time    int64
	Payload string // 8 characters, on a Hit only
	Kind    uint8  // Hit, Show or Click
}

// The values of Ad.Kind.
const (
	Hit = iota
	Show
	Click
)

// Interval generates the interval workload.
func Interval() *Workload[Row] {
	return rows("interval", 2, 4_000_000, 100_000, 40, 1_000, Sum{3903229, 0x9eba0bde674169c1})
}

// Tumbling generates the tumbling workload.
func Tumbling() *Workload[Row] {
	return rows("tumbling", 3, 4_000_000, 100_000, 40, 1_000, Sum{3959041, 0xa650ead80ddb8f71})
}

// HotKey generates the hotkey workload.
func HotKey() *Workload[Row] {
	return rows("hotkey", 4, 200_000, 1, 1, 60_000, Sum{179622, 0x90f77bafb04f4095})
}

// Steady generates n events like those of Interval.
func Steady(n int64) *Workload[Row] { return rows("steady", 2, n, 100_000, 40, 1_000, Sum{}) }

func rows(name string, r splitmix, n, keys, rate, disorder int64, want Sum) *Workload[Row] {
	w := &Workload[Row]{Name: name, Events: make([]Row, n), Disorder: disorder, Want: want}
	for i := range n {
		arrival, e := t0+i/rate, &w.Events[i]
		e.Key = mix(uint64(1 + r.below(keys)))
		e.Side = uint8(r.below(2))
		e.Time = arrival - r.below(disorder)
		e.Value = r.next()
		if (i+1)%Batch == 0 {
			w.Watermarks = append(w.Watermarks, arrival-disorder)
		}
	}
	return w
}

// WaitClick generates the waitclick workload.
func WaitClick() *Workload[Ad] {
	const hits, rate, disorder = 2_000_000, 10, 1_000
	type draft struct {
		id                     uint64
		hitTime, time, arrival int64
		seq                    int32
		kind                   uint8
	}
	r := splitmix(1)
	drafts := make([]draft, 0, 2*hits)
	for i := range int64(hits) {
		id, hitTime := r.next(), t0+i/rate
		add := func(kind uint8, t int64) {
			drafts = append(drafts, draft{id, hitTime, t, t + r.below(disorder), int32(len(drafts)), kind})
		}
		add(Hit, hitTime)
		if u := r.below(100); u < 80 {
			show := hitTime + r.below(10_500)
			add(Show, show)
			if u < 15 {
				add(Click, show+r.below(2_000))
			}
		}
	}
	slices.SortFunc(drafts, func(a, b draft) int {
		return cmp.Or(cmp.Compare(a.arrival, b.arrival), cmp.Compare(a.seq, b.seq))
	})

	w := &Workload[Ad]{Name: "waitclick", Events: make([]Ad, len(drafts)), Disorder: disorder, Want: Sum{1524379, 0x144bf67175852579}}
	// Each event has its own bytes, laid out in arrival order, as after decoding.
	var text strings.Builder
	text.Grow(16*len(drafts) + 8*hits)
	hex := func(x uint64, digits int) string {
		fmt.Fprintf(&text, "%0*x", digits, x)
		return text.String()[text.Len()-digits:]
	}
	for i, d := range drafts {
		w.Events[i] = Ad{HitID: hex(d.id, 16), HitTime: d.hitTime, Time: d.time, Kind: d.kind}
		if d.kind == Hit {
			w.Events[i].Payload = hex(mix(d.id)>>32, 8)
		}
		if (i+1)%Batch == 0 {
			w.Watermarks = append(w.Watermarks, d.arrival-disorder)
		}
	}
	return w
}

type splitmix uint64

func (s *splitmix) next() uint64 {
	*s += 0x9e3779b97f4a7c15
	return mix(uint64(*s))
}

func (s *splitmix) below(n int64) int64 { return int64(s.next() % uint64(n)) }

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
