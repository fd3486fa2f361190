package ytfake

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yterrors"
)

type row = map[string]any

type version struct {
	at      int
	written time.Time
	row     row // nil if deleted
}

// A table keeps every version of every row. Its columns may be of type int64 and string.
type table struct {
	Dynamic bool          `yson:"dynamic"`
	Schema  schema.Schema `yson:"schema"`

	mounted  bool
	frozen   bool                 // it is mounted for reading only
	keys     []string             // the names of the key columns
	history  map[string][]version // by encoded key, oldest first
	order    []string             // the encoded keys
	unsorted bool
}

// check refuses a row, or a key, that does not fit the schema.
func (t *table) check(r row, keyOnly bool, maxBytes int) error {
	known := 0
	for _, c := range t.Schema.Columns {
		isKey := c.SortOrder != schema.SortNone
		if keyOnly && !isKey {
			break
		}
		v, given := r[c.Name]
		if given {
			known++
		}
		fits := false
		switch v := v.(type) {
		case nil:
			fits = !c.Required && (given || !isKey)
		case int64:
			fits = c.Type == schema.TypeInt64
		case string:
			fits = c.Type == schema.TypeBytes
			if len(v) > maxBytes {
				return fmt.Errorf("a value of column %s is too long: %d bytes", c.Name, len(v))
			}
		}
		if !fits {
			return fmt.Errorf("column %s cannot hold a %T", c.Name, v)
		}
	}
	if known != len(r) {
		return fmt.Errorf("a row has %d unexpected columns", len(r)-known)
	}
	return nil
}

// key encodes the row's key so that strings compare as keys do.
func (t *table) key(r row) string {
	var b []byte
	for _, name := range t.keys {
		switch v := r[name].(type) {
		case int64:
			b = binary.BigEndian.AppendUint64(append(b, 1), uint64(v)^1<<63)
		case string:
			b = append(append(append(b, 2), strings.ReplaceAll(v, "\x00", "\x00\x01")...), 0, 0)
		default:
			b = append(b, 0)
		}
	}
	return string(b)
}

func (t *table) put(key string, v version) {
	h := t.history[key]
	if h == nil {
		t.order, t.unsorted = append(t.order, key), true
	}
	t.history[key] = append(h, v)
}

func (t *table) read(key string, at int) row {
	for _, v := range slices.Backward(t.history[key]) {
		if v.at <= at {
			return v.row
		}
	}
	return nil
}

// pageQuery is the one query that the double knows, the documented way to page:
//
//   - FROM `path` [WHERE (all key columns) > ({a placeholder for each})] [ORDER BY all key columns] [LIMIT n]
var pageQuery = regexp.MustCompile("^\\* FROM `((?:[^`\\\\]|\\\\.)*)`" +
	`(?: WHERE \(([\w, ]+)\) > \((\{\w+\}(?:, \{\w+\})*)\))?(?: ORDER BY (\w+(?:, \w+)*))?(?: LIMIT (\d+))?$`)

func (s *Server) selectRows(at int, req *request) ([]row, error) {
	m := pageQuery.FindStringSubmatch(req.Query)
	if m == nil {
		return nil, fmt.Errorf("the double cannot parse the query %q", req.Query)
	}
	requote := strings.NewReplacer(`\\`, `\\`, "\\`", "`", `\"`, `\"`, `"`, `\"`)
	path, err := strconv.Unquote(`"` + requote.Replace(m[1]) + `"`)
	if err != nil {
		return nil, fmt.Errorf("the query %q has a bad path", req.Query)
	}
	t, err := s.mounted(path)
	if err != nil {
		return nil, err
	}
	where, holders, orderBy, keys := m[2], strings.Split(m[3], ", "), m[4], strings.Join(t.keys, ", ")
	if where != "" && (where != keys || len(holders) != len(t.keys)) ||
		orderBy != "" && (orderBy != keys || m[5] == "") {
		return nil, fmt.Errorf("the query %q does not page by the key", req.Query)
	}
	after := ""
	if where != "" {
		bound := row{}
		for i, name := range t.keys {
			bound[name] = req.Placeholders[strings.Trim(holders[i], "{}")]
		}
		if err := t.check(bound, true, s.limits.ValueBytes); err != nil {
			return nil, err
		}
		after = t.key(bound)
	}
	limit, err := strconv.Atoi(m[5])
	if err != nil {
		limit = len(t.order)
	}
	rows := t.scan(after, min(limit, s.limits.SelectRows+1), at)
	if len(rows) > s.limits.SelectRows {
		if req.FailIncomplete == nil || *req.FailIncomplete {
			return nil, fail(yterrors.CodeQueryInputRowCountLimitExceeded, "the query reads too many rows")
		}
		rows = rows[:s.limits.SelectRows]
	}
	s.moved, s.heaviest = s.moved+len(rows), max(s.heaviest, weight(rows))
	return rows, nil
}

func weight(rows []row) (bytes int) {
	for _, r := range rows {
		for _, cell := range r {
			text, _ := cell.(string)
			bytes += len(text)
		}
	}
	return bytes
}

func (t *table) scan(after string, limit, at int) []row {
	if t.unsorted {
		slices.Sort(t.order)
		t.unsorted = false
	}
	var rows []row
	for i, _ := slices.BinarySearch(t.order, after+"\x00"); i < len(t.order) && len(rows) < limit; i++ {
		if r := t.read(t.order[i], at); r != nil {
			rows = append(rows, r)
		}
	}
	return rows
}
