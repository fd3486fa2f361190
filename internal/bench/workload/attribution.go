package workload

import (
	"encoding/binary"
	"encoding/hex"
)

// The settings of attribution, which joins each purchase with its user's impressions of the 28 days before.
const (
	AttributionWindow = 28 * 86_400_000
	TouchBytes        = 100 // the size of a row
	touchDisorder     = 60_000
)

// A Touch is an event of attribution.
type Touch struct {
	User, Row string // 16 and TouchBytes characters
	Time      int64
	Purchase  bool // one event in ten; the others are impressions
}

// An Attribution generates its events as it goes, as they would not fit in memory. It runs for a window and a half: the
// state grows for the first two thirds, and then as many rows expire as arrive. A user has two impressions in a window
// on average, and users are drawn evenly, which is the worst case for a cache.
type Attribution struct {
	Events int64 // how many there are in all

	random          splitmix
	users, perSpan  int64 // perSpan is the number of events in a window
	next, watermark int64
}

// NewAttribution returns the workload in which the impressions of one window have stateBytes in their rows alone.
func NewAttribution(stateBytes int64) *Attribution {
	impressions := max(stateBytes/TouchBytes, 2)
	perSpan := impressions * 10 / 9
	return &Attribution{Events: (perSpan*3/2/Batch + 1) * Batch, random: 5, users: impressions / 2, perSpan: perSpan}
}

// Next returns the next event. Each has its own bytes, as after decoding.
func (a *Attribution) Next() Touch {
	arrival := t0 + a.next*AttributionWindow/a.perSpan
	a.next++
	a.watermark = arrival - touchDisorder

	var raw [56]byte
	var text [2 * len(raw)]byte
	binary.BigEndian.PutUint64(raw[:], mix(uint64(1+a.random.below(a.users))))
	hex.Encode(text[:], raw[:8])
	t := Touch{User: string(text[:16]), Purchase: a.random.below(10) == 0, Time: arrival - a.random.below(touchDisorder)}
	for i := 0; i < len(raw); i += 8 {
		binary.BigEndian.PutUint64(raw[i:], a.random.next())
	}
	hex.Encode(text[:], raw[:])
	t.Row = string(text[:TouchBytes])
	return t
}

// Watermark is a time that no event still to come is earlier than.
func (a *Attribution) Watermark() int64 { return a.watermark }

// Attributed adds a result of attribution.
func (s *Sum) Attributed(user, purchase, impression string) {
	s.Pair(word(user), word(purchase), word(impression[TouchBytes-8:]))
}
