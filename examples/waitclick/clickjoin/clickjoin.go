// Package clickjoin is the wait-click join: for each hit that was shown within the wait, one row that says
// whether it was clicked. The command and the Flow companion both run it. Times are Unix seconds.
package clickjoin

import (
	"math"
	"time"

	"github.com/streamjoin/streamjoin/examples/waitclick/internal/columns"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// Key names a hit.
type Key struct {
	HitID   string `yson:"hit_id"`
	HitTime uint64 `yson:"hit_time"`
}

// RecordKey spares forwarding on Kafka, where producers key their records by the hit's id.
func (k Key) RecordKey() string { return k.HitID }

// A Hit is a request for an ad. A null payload reads as an empty one.
type Hit struct {
	HitID   string `yson:"hit_id"`
	HitTime uint64 `yson:"hit_time"`
	Payload string `yson:"hit_payload"`
}

// An Action is a show or a click of a hit's ad.
type Action struct {
	HitID      string `yson:"hit_id"`
	HitTime    uint64 `yson:"hit_time"`
	IsClick    bool   `yson:"is_click"`
	ActionTime uint64 `yson:"action_time"`
}

// Joined is a hit that was shown. ClickTime is 0 if it was not clicked.
type Joined struct {
	HitID     string `yson:"hit_id" json:"hit_id"`
	HitTime   uint64 `yson:"hit_time" json:"hit_time"`
	IsClick   bool   `yson:"is_click" json:"is_click"`
	ShowTime  uint64 `yson:"show_time" json:"show_time"`
	ClickTime uint64 `yson:"click_time" json:"click_time"`
	Payload   string `yson:"hit_payload" json:"hit_payload"`
}

// seen is what has come for a hit so far, and in Flow the row of the state table. Nil is a null column.
type seen struct {
	Payload   *string `yson:"hit_payload"`
	ShowTime  *uint64 `yson:"show_time"`
	ClickTime *uint64 `yson:"click_time"`
}

// New returns the join that waits so long after a hit for its actions. Of duplicates, the last to arrive wins.
func New(wait time.Duration) (*join.Join[Hit, Action, Key, Joined], error) {
	rule := join.Fold(addHit, addAction, result).Anchor(func(k Key) window.Time { return Time(k.HitTime) })
	return join.New(window.Deadline{Wait: wait}, rule, nil)
}

// Stamp returns a hit's key and time.
func (h Hit) Stamp() (Key, window.Time) { return Key{h.HitID, h.HitTime}, Time(h.HitTime) }

// Stamp returns an action's key and time.
func (a Action) Stamp() (Key, window.Time) { return Key{a.HitID, a.HitTime}, Time(a.ActionTime) }

// UnmarshalJSON reads a hit as the command does. Unlike plain decoding, it fails if the id or the time is missing.
func (h *Hit) UnmarshalJSON(b []byte) error {
	row, err := columns.JSON(b, columns.Hits)
	*h = Hit{row.HitID, row.HitTime, row.Payload}
	return err
}

// UnmarshalJSON reads an action as the command does. Unlike plain decoding, it fails if the id or a time is missing.
func (a *Action) UnmarshalJSON(b []byte) error {
	row, err := columns.JSON(b, columns.Actions)
	*a = Action{row.HitID, row.HitTime, row.IsClick, row.Time}
	return err
}

// Time converts the value of a time column.
func Time(sec uint64) window.Time { return window.Unix(int64(min(sec, math.MaxInt64))) }

func addHit(s *seen, h Hit) { s.Payload = new(h.Payload) }

func addAction(s *seen, a Action) {
	if a.IsClick {
		s.ClickTime = new(a.ActionTime)
	} else {
		s.ShowTime = new(a.ActionTime)
	}
}

func result(at join.At[Key], s seen) (Joined, bool) {
	if s.Payload == nil || s.ShowTime == nil || *s.ShowTime == 0 {
		return Joined{}, false
	}
	out := Joined{HitID: at.Key.HitID, HitTime: at.Key.HitTime, ShowTime: *s.ShowTime, Payload: *s.Payload}
	if s.ClickTime != nil {
		out.ClickTime, out.IsClick = *s.ClickTime, *s.ClickTime != 0
	}
	return out, true
}
