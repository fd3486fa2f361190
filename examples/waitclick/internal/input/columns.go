package input

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Table says which columns a stream has.
type Table int

// The two tables. Both have hit_id and hit_time.
const (
	Hits    Table = iota // and hit_payload
	Actions              // and action_time, is_click
)

// A Row is a hit or an action.
type Row struct {
	HitID   string
	HitTime uint64
	Time    uint64 // of the event: hit_time or action_time
	Payload string
	IsClick bool
	Partial bool // hit_payload or is_click was missing or null

	Line  int64    // where the row starts; in binary YSON, its number
	After Position // from which the next row is read
}

type column int

const (
	none column = iota
	hitID
	hitTime
	hitPayload
	actionTime
	isClick
)

var (
	names  = [...]string{hitID: "hit_id", hitTime: "hit_time", hitPayload: "hit_payload", actionTime: "action_time", isClick: "is_click"}
	tables = [...][]column{Hits: {hitID, hitTime, hitPayload}, Actions: {hitID, hitTime, actionTime, isClick}}
)

func (c column) String() string { return names[c] }

// A value is a cell of either format.
type value struct {
	kind kind
	text []byte
}

type kind int

const (
	null kind = iota
	str
	literal // a number or a boolean
	nested
)

// columns gathers the cells of one row.
type columns struct {
	table Table
	cells [len(names)]cell
}

type cell struct {
	value
	seen, exact, clash bool
}

func (c *columns) reset() { clear(c.cells[:]) }

// find returns the column that a name means: hit_id may also be HIT_ID, hitId or "Hit ID".
func (c *columns) find(name []byte) (col column, exact bool) {
	for _, col := range tables[c.table] {
		if string(name) == names[col] {
			return col, true
		}
	}
	for _, col := range tables[c.table] {
		if sameLetters(name, names[col]) {
			return col, false
		}
	}
	return none, false
}

func sameLetters(name []byte, want string) bool {
	for _, c := range name {
		if c == '_' || c == '-' || c == ' ' {
			continue
		}
		want = strings.TrimPrefix(want, "_")
		if want == "" || c|0x20 != want[0] {
			return false
		}
		want = want[1:]
	}
	return want == ""
}

// set notes a cell. The exact name wins over other spellings, which are then just extra columns.
func (c *columns) set(col column, exact bool, v value) {
	switch old := &c.cells[col]; {
	case !old.seen, exact && !old.exact:
		*old = cell{value: v, seen: true, exact: exact}
	case exact == old.exact && !bytes.Equal(old.text, v.text):
		old.clash = true
	}
}

func (c *columns) row(line int64) (Row, error) {
	row := Row{Line: line}
	for _, col := range tables[c.table] {
		if err := c.cells[col].store(col, &row); err != nil {
			return Row{}, fmt.Errorf("%s %w", col, err)
		}
	}
	return row, nil
}

func (c *cell) store(col column, row *Row) (err error) {
	switch {
	case c.clash:
		return errors.New("comes twice, with different values")
	case c.kind == nested:
		return errors.New("is a list or a map, and must be a single value")
	case c.kind == null && (col == hitPayload || col == isClick):
		row.Partial = true
	case c.kind == null:
		return errors.New("is missing")
	case col == hitID:
		// Ids match by their text, and a number has one spelling only if it is written as an integer.
		row.HitID = string(c.text)
		if c.kind == literal && strings.Trim(row.HitID, "-0123456789") != "" {
			return fmt.Errorf("%s must be a string or an integer", excerpt(c.text))
		}
	case col == hitTime:
		row.HitTime, err = parseSeconds(c.text)
		row.Time = row.HitTime // action_time comes later in its table
	case col == actionTime:
		row.Time, err = parseSeconds(c.text)
	case col == hitPayload:
		row.Payload = string(c.text)
	case col == isClick:
		row.IsClick, err = parseBool(c.text)
	}
	return err
}

func parseSeconds(text []byte) (uint64, error) {
	s := string(bytes.TrimSpace(text))
	if n, err := strconv.ParseUint(s, 10, 64); err == nil {
		return n, nil
	}
	var cause string
	switch f, err := strconv.ParseFloat(s, 64); { // 1700000000.0 and 1.7e9 are whole too
	case errors.Is(err, strconv.ErrSyntax), strings.Trim(s, "+-.0123456789eE") != "":
		cause = "is not a number of Unix seconds"
	case f < 0:
		cause = "is negative"
	case f >= 1<<64:
		cause = "is too large for Unix seconds"
	case f != math.Trunc(f):
		cause = "is not a whole number of Unix seconds"
	default:
		return uint64(f), nil
	}
	return 0, fmt.Errorf("%s %s", excerpt(text), cause)
}

func parseBool(text []byte) (bool, error) {
	switch strings.ToLower(string(bytes.TrimSpace(text))) {
	case "true", "%true", "t", "yes", "y", "1", "1.0":
		return true, nil
	case "false", "%false", "f", "no", "n", "0", "0.0":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", excerpt(text))
}

// excerpt quotes the start of b for a message.
func excerpt(b []byte) string {
	const most = 40
	if len(b) > most {
		return strconv.Quote(string(b[:most])) + "..."
	}
	return strconv.Quote(string(b))
}
