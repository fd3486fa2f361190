package clickjoin

import "github.com/streamjoin/streamjoin/examples/waitclick/internal/input"

// UnmarshalJSON reads a hit as the command does. Unlike plain decoding, it fails if the id or the time is missing.
func (h *Hit) UnmarshalJSON(b []byte) error {
	row, err := input.ParseJSON(b, input.Hits)
	*h = Hit{HitID: row.HitID, HitTime: row.HitTime, Payload: row.Payload}
	return err
}

// UnmarshalJSON reads an action as the command does. Unlike plain decoding, it fails if the id or a time is missing.
func (a *Action) UnmarshalJSON(b []byte) error {
	row, err := input.ParseJSON(b, input.Actions)
	*a = Action{HitID: row.HitID, HitTime: row.HitTime, IsClick: row.IsClick, ActionTime: row.Time}
	return err
}
