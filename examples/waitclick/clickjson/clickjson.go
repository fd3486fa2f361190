// Package clickjson reads and writes the JSON rows of examples/waitclick one at a time, for a command that gets
// them as messages. The README of waitclick says which columns a row needs, and which spellings are read.
package clickjson

import (
	"bytes"
	"encoding/json"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/input"
)

// Hit reads a hit. Its error names the column at fault.
func Hit(b []byte) (clickjoin.Hit, error) {
	row, err := input.ParseJSON(b, input.Hits)
	return clickjoin.Hit{HitID: row.HitID, HitTime: row.HitTime, Payload: row.Payload}, err
}

// Action reads an action. Its error names the column at fault.
func Action(b []byte) (clickjoin.Action, error) {
	row, err := input.ParseJSON(b, input.Actions)
	return clickjoin.Action{HitID: row.HitID, HitTime: row.HitTime, IsClick: row.IsClick, ActionTime: row.Time}, err
}

// AppendJoined appends a result, with no line break. Its text must be UTF-8, as all that Hit and Action return is.
func AppendJoined(dst []byte, j clickjoin.Joined) ([]byte, error) {
	type row struct {
		HitID     string `json:"hit_id"`
		HitTime   uint64 `json:"hit_time"`
		IsClick   bool   `json:"is_click"`
		ShowTime  uint64 `json:"show_time"`
		ClickTime uint64 `json:"click_time"`
		Payload   string `json:"hit_payload"`
	}
	buf := bytes.NewBuffer(dst)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(row(j))
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
