// Package columns reads a hit or an action from one JSON object or YSON map, and names the column at fault.
package columns

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.ytsaurus.tech/yt/go/yson"
)

// The columns of the two tables.
var (
	Hits    = []string{"hit_id", "hit_time", "hit_payload"}
	Actions = []string{"hit_id", "hit_time", "action_time", "is_click"}
)

// A Row is a hit or an action.
type Row struct {
	HitID, Payload string
	HitTime        uint64
	Time           uint64 // of the event: hit_time or action_time
	IsClick        bool
	Partial        bool // hit_payload or is_click was missing or null
}

var errNested = errors.New("is a list or a map, and must be a single value")

// JSON reads the columns of a table from an object.
func JSON(b []byte, table []string) (Row, error) {
	var cells map[string]json.RawMessage
	if !bytes.HasPrefix(b, []byte("{")) {
		return Row{}, fmt.Errorf("%.40q is not a JSON object", b)
	} else if err := json.Unmarshal(b, &cells); err != nil {
		return Row{}, fmt.Errorf("bad JSON: %w", err)
	}
	return read(cells, table, jsonValue)
}

func jsonValue(raw json.RawMessage) (any, error) {
	switch raw[0] {
	case '{', '[':
		return nil, errNested
	case 'n':
		return nil, nil
	case '"':
		var s string
		err := json.Unmarshal(raw, &s)
		// Package json puts U+FFFD in place of what is not Unicode, which could make two ids equal.
		n := strings.Count(s, "\uFFFD") - bytes.Count(raw, []byte("\uFFFD"))
		if n > 0 && n > strings.Count(strings.ToLower(strings.ReplaceAll(string(raw), `\\`, "")), `\ufffd`) {
			err = errors.New(`is not UTF-8, or has a \u escape that is no character: save the file as UTF-8`)
		}
		return s, err
	}
	return json.Number(raw), nil // or a boolean, which also counts by its text
}

// YSON reads the columns of a table from a map.
func YSON(b []byte, table []string) (Row, error) {
	var cells map[string]yson.RawValue
	if err := yson.Unmarshal(b, &cells); err != nil || cells == nil {
		return Row{}, fmt.Errorf("%.40q is not a YSON map", b)
	}
	return read(cells, table, ysonValue)
}

func ysonValue(raw yson.RawValue) (v any, _ error) {
	if event, err := yson.NewReaderFromBytes(raw).Next(true); err == nil && event != yson.EventLiteral {
		return nil, errNested
	} else if err := yson.Unmarshal(raw, &v); err != nil {
		return nil, fmt.Errorf("is bad YSON: %.100s", err.Error())
	}
	return yson.ValueOf(v), nil
}

// read decodes the table's cells, each to a string, a number, a boolean or nil, and makes a row of them.
func read[Raw ~[]byte](cells map[string]Raw, table []string, decode func(Raw) (any, error)) (row Row, _ error) {
	for _, column := range table {
		var v any
		raw, err := find(cells, column)
		if err == nil && raw != nil {
			v, err = decode(raw)
		}
		if err = cmp.Or(err, row.set(column, v)); err != nil {
			return Row{}, fmt.Errorf("%s %w", column, err)
		}
	}
	return row, nil
}

var lettersOf = strings.NewReplacer("_", "", "-", "", " ", "").Replace

// find returns a column's cell, or nil. If there is no hit_id, for example, it takes HIT_ID, hitId or "Hit ID".
func find[Raw ~[]byte](cells map[string]Raw, column string) (found Raw, _ error) {
	if raw, ok := cells[column]; ok {
		return raw, nil
	}
	for name, raw := range cells {
		if strings.EqualFold(lettersOf(name), lettersOf(column)) {
			if found != nil && !bytes.Equal(found, raw) {
				return nil, errors.New("comes twice, with different values")
			}
			found = raw
		}
	}
	return found, nil
}

func (row *Row) set(column string, v any) (err error) {
	switch text := fmt.Sprint(v); {
	case v == nil && (column == "hit_payload" || column == "is_click"):
		row.Partial = true
	case v == nil:
		return errors.New("is missing")
	case column == "hit_id":
		// Ids match by their text, and a number has one spelling only if it is written as an integer.
		if _, isString := v.(string); !isString && strings.Trim(text, "-0123456789") != "" {
			return fmt.Errorf("%.40q must be a string or an integer", text)
		}
		row.HitID = text
	case column == "hit_time":
		row.HitTime, err = parseSeconds(strings.TrimSpace(text))
		row.Time = row.HitTime // An action's action_time is set after this.
	case column == "action_time":
		row.Time, err = parseSeconds(strings.TrimSpace(text))
	case column == "hit_payload":
		row.Payload = text
	case column == "is_click":
		row.IsClick, err = parseBool(strings.TrimSpace(text))
	}
	return err
}

func parseSeconds(text string) (uint64, error) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	f, err := strconv.ParseFloat(text, 64) // 1700000000.0 and 1.7e9 are whole too.
	if err != nil || strings.Trim(text, "+.0123456789eE") != "" || f >= 1<<64 || f != math.Trunc(f) {
		return 0, fmt.Errorf("%.40q is not a whole number of Unix seconds, from 0 to 2^64-1", text)
	}
	return uint64(f), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "%true", "t", "yes", "y", "1", "1.0":
		return true, nil
	case "false", "%false", "f", "no", "n", "0", "0.0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", text)
}
