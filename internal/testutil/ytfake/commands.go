package ytfake

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yterrors"
)

// A request has the parameters of all commands.
type request struct {
	Path           string        `yson:"path"`
	Tx             string        `yson:"transaction_id"`
	IgnoreExisting bool          `yson:"ignore_existing"`
	Attributes     yson.RawValue `yson:"attributes"`
	KeepMissing    bool          `yson:"keep_missing_rows"`
	Query          string        `yson:"query"`
	Placeholders   row           `yson:"placeholder_values"`
	FailIncomplete *bool         `yson:"fail_on_incomplete_result"`
	Timestamp      *uint64       `yson:"timestamp"`

	rows  []row
	proxy int // the number of the proxy that got the request
}

type transaction struct {
	start  int
	began  time.Time
	writes []write
	proxy  int  // the only proxy that knows it
	stale  bool // a tablet that it wrote to has moved
}

type write struct {
	table *table
	key   string
	row   row // nil to delete
}

// command returns a value, rows or nil.
func (s *Server) command(name string, req *request) (any, error) {
	s.calls[name]++
	tx := s.txs[req.Tx]
	if tx != nil && tx.proxy != req.proxy {
		tx = nil
	}
	if tx == nil && req.Tx != "" && req.Tx != "0-0-0-0" {
		return nil, fail(yterrors.CodeNoSuchTransaction, "no such transaction %s", req.Tx)
	}
	switch name {
	case "exists":
		return row{"value": s.tables[req.Path] != nil}, nil
	case "create":
		return row{"node_id": "1-2-3-4"}, s.create(req)
	case "get":
		return s.get(req.Path)
	case "generate_timestamp":
		return row{"timestamp": uint64(s.clock)}, nil
	case "mount_table", "unmount_table", "freeze_table", "remove":
		t, err := s.table(req.Path)
		if err != nil {
			return nil, err
		}
		if name == "remove" {
			delete(s.tables, req.Path)
		} else if !t.Dynamic {
			return nil, errors.New("the table is not dynamic")
		}
		t.frozen = name == "freeze_table"
		t.mounted = name == "mount_table" || t.frozen
		return nil, nil
	case "start_transaction":
		s.clock++
		id := fmt.Sprintf("1-2-3-%x", s.clock)
		s.txs[id] = &transaction{start: s.clock, began: time.Now(), proxy: req.proxy}
		return row{"transaction_id": id}, nil
	case "ping_transaction":
		return nil, nil
	case "abort_transaction", "commit_transaction":
		delete(s.txs, req.Tx)
		if tx == nil || name == "abort_transaction" {
			return nil, nil
		}
		if err := s.moving(); err != nil {
			return nil, err
		}
		return nil, s.commit(tx)
	case "insert_rows", "delete_rows":
		if err := s.moving(); err != nil {
			return nil, err
		}
		return nil, s.write(tx, req, name == "delete_rows")
	case "lookup_rows":
		return s.unlessMoving(s.lookup(s.snapshot(tx, req), req))
	case "select_rows":
		return s.unlessMoving(s.selectRows(s.snapshot(tx, req), req))
	}
	return nil, fmt.Errorf("the double has no command %q", name)
}

// unlessMoving fails a read during a move. Every other time it keeps the rows, so that some are sent first.
func (s *Server) unlessMoving(rows []row, err error) ([]row, error) {
	moveErr := s.moving()
	switch {
	case moveErr == nil:
		return rows, err
	case s.moveLeft%2 == 0:
		return rows, moveErr
	}
	return nil, moveErr
}

// snapshot returns the time at which a request reads.
func (s *Server) snapshot(tx *transaction, req *request) int {
	if req.Timestamp != nil {
		return int(*req.Timestamp)
	}
	if tx != nil {
		return tx.start
	}
	return s.clock
}

func (s *Server) table(path string) (*table, error) {
	if t := s.tables[path]; t != nil {
		return t, nil
	}
	return nil, fail(yterrors.CodeResolveError, "no such path %s", path)
}

func (s *Server) mounted(path string) (*table, error) {
	t, err := s.table(path)
	if err == nil && !t.mounted {
		return nil, fail(yterrors.CodeTabletNotMounted, "%s is not mounted", path)
	}
	return t, err
}

func (s *Server) create(req *request) error {
	if s.tables[req.Path] != nil {
		if req.IgnoreExisting {
			return nil
		}
		return fail(yterrors.CodeAlreadyExists, "%s exists", req.Path)
	}
	t := &table{history: map[string][]version{}}
	if req.Attributes != nil {
		if err := yson.Unmarshal(req.Attributes, t); err != nil {
			return err
		}
	}
	t.keys = t.Schema.KeyColumns()
	if t.Dynamic && (len(t.keys) == 0 || !t.Schema.UniqueKeys) {
		return errors.New("a sorted dynamic table needs unique keys")
	}
	s.tables[req.Path] = t
	return nil
}

// get reads one attribute of a table, or all.
func (s *Server) get(path string) (any, error) {
	path, name, _ := strings.Cut(path, "/@")
	t, err := s.table(path)
	if err != nil {
		return nil, err
	}
	expected := yt.TabletUnmounted
	if t.frozen {
		expected = yt.TabletFrozen
	} else if t.mounted {
		expected = yt.TabletMounted
	}
	state := expected
	if t.mounted && s.moving() != nil {
		state = [...]string{yt.TabletTransient, yt.TabletUnmounted}[s.moveLeft%2]
	}
	// A cluster does not echo a schema, but spells out its defaults and types.
	all := row{
		"dynamic": t.Dynamic, "schema": t.Schema.Copy().Normalize(),
		"tablet_state": state, "expected_tablet_state": expected,
	}
	if name == "" {
		return row{"value": all}, nil
	} else if all[name] == nil {
		return nil, fail(yterrors.CodeResolveError, "no such attribute %s", name)
	}
	return row{"value": all[name]}, nil
}

func (s *Server) write(tx *transaction, req *request, remove bool) error {
	t, err := s.mounted(req.Path)
	if err != nil {
		return err
	}
	var writes []write
	for _, r := range req.rows {
		if err := t.check(r, remove, s.limits.ValueBytes); err != nil {
			return err
		}
		w := write{t, t.key(r), r}
		if remove {
			w.row = nil
		}
		writes = append(writes, w)
	}
	s.moved += len(writes)
	if tx == nil {
		return s.commit(&transaction{start: s.clock, began: time.Now(), writes: writes})
	}
	tx.writes = append(tx.writes, writes...)
	return nil
}

func (s *Server) commit(tx *transaction) error {
	if len(tx.writes) > s.limits.TxRows {
		return fail(yterrors.CodeTooManyRowsInTransaction, "the transaction has %d rows", len(tx.writes))
	}
	if time.Since(tx.began) > s.limits.TxDuration {
		return errors.New("the transaction took too long")
	}
	if tx.stale {
		return fail(yterrors.CodeInvalidMountRevision, "the tablet has moved")
	}
	now := time.Now()
	for _, w := range tx.writes {
		if !w.table.mounted || w.table.frozen {
			return fail(yterrors.CodeTabletNotMounted, "the table is not mounted")
		}
		h := w.table.history[w.key]
		if len(h) > 0 && h[len(h)-1].at > tx.start {
			return fail(yterrors.CodeTransactionLockConflict, "row lock conflict")
		}
		if n := s.limits.RowVersions; len(h) >= n && now.Sub(h[len(h)-n].written) < s.limits.VersionLife {
			return errors.New("a row has too many versions")
		}
	}
	s.clock++
	for _, w := range tx.writes {
		w.table.put(w.key, version{s.clock, now, w.row})
	}
	return nil
}

func (s *Server) lookup(at int, req *request) ([]row, error) {
	t, err := s.mounted(req.Path)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, key := range req.rows {
		if err := t.check(key, true, s.limits.ValueBytes); err != nil {
			return nil, err
		}
		if r := t.read(t.key(key), at); r != nil || req.KeepMissing {
			rows = append(rows, r)
		}
	}
	s.moved += len(rows)
	return rows, nil
}
