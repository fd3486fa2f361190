package ytstate

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yt"
)

// The areas of the table, in key order. The head is last, so a scan that reaches it has missed nothing.
const (
	dataArea = iota
	logArea
	headArea
)

// An id is a row's primary key.
type id struct {
	Area int64  `yson:"area"`
	Key  string `yson:"key"`
	Part int64  `yson:"part"`
}

func (a id) compare(b id) int {
	return cmp.Or(cmp.Compare(a.Area, b.Area), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Part, b.Part))
}

// A row is one of the table's rows, or a change to one.
type row struct {
	id
	Size  int64  `yson:"size"` // of all the parts of the value
	Value string `yson:"value"`
}

// deletes reports whether r, as a change, deletes its row. No stored row has an empty value.
func (r row) deletes() bool { return r.Value == "" }

func wholeRow(at id, value []byte) row { return row{at, int64(len(value)), string(value)} }

func tableSchema() schema.Schema {
	return schema.Schema{UniqueKeys: true, Columns: []schema.Column{
		{Name: "area", Type: schema.TypeInt64, SortOrder: schema.SortAscending},
		{Name: "key", Type: schema.TypeBytes, SortOrder: schema.SortAscending},
		{Name: "part", Type: schema.TypeInt64, SortOrder: schema.SortAscending},
		{Name: "size", Type: schema.TypeInt64},
		{Name: "value", Type: schema.TypeBytes},
	}}
}

// quote makes an identifier of the query language from any text.
func quote(s string) string {
	var q strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '`' || c == '\\' {
			fmt.Fprintf(&q, `\%03o`, c)
		} else {
			q.WriteByte(c)
		}
	}
	return "`" + q.String() + "`"
}

// The functions that read take a moment, which is the time at which they see the table. Nil means the present.

// page reads the first n rows that come after the given one.
func (b *Backend) page(ctx context.Context, c yt.TabletClient, after id, n int, moment *yt.Timestamp) ([]row, error) {
	const form = "* FROM %s WHERE (area, key, part) > ({area}, {key}, {part}) ORDER BY area, key, part LIMIT %d"
	query := fmt.Sprintf(form, quote(string(b.path)), n)
	whole := true
	options := &yt.SelectRowsOptions{PlaceholderValues: after, FailOnIncompleteResult: &whole, Timestamp: moment}
	return readRows(c.SelectRows(ctx, query, options))
}

// scan yields the rows in order, up to and including the head. It asks again for a page that fails.
func (b *Backend) scan(ctx context.Context, moment *yt.Timestamp) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for after := (id{}); after.Area < headArea; {
			var rows []row
			err := b.retry(ctx, func(ctx context.Context) (err error) {
				rows, err = b.pageBeforeHead(ctx, after, moment)
				return err
			})
			if err != nil {
				yield(row{}, err)
				return
			}
			for _, r := range rows {
				after = r.id
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// pageBeforeHead is page for a place that the head should follow, so it returns at least one row or fails.
func (b *Backend) pageBeforeHead(ctx context.Context, after id, moment *yt.Timestamp) ([]row, error) {
	rows, err := b.page(ctx, b.client, after, b.limits.pageRows, moment)
	if err != nil || len(rows) > 0 {
		return rows, err
	}
	r, err := b.lookup(ctx, b.client, headID, moment)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, errNoHead
	}
	return nil, errCut
}

// read is lookup outside a transaction, tried again if need be.
func (b *Backend) read(ctx context.Context, at id, moment *yt.Timestamp) (r *row, err error) {
	err = b.retry(ctx, func(ctx context.Context) error {
		r, err = b.lookup(ctx, b.client, at, moment)
		return err
	})
	return r, err
}

// lookup returns a row, or nil if there is none.
func (b *Backend) lookup(ctx context.Context, c yt.TabletClient, at id, moment *yt.Timestamp) (*row, error) {
	// A missing row comes as a null, so that a cut reply cannot pass for one.
	options := &yt.LookupRowsOptions{KeepMissingRows: true, Timestamp: moment}
	rows, err := readRows(c.LookupRows(ctx, b.path, []any{at}, options))
	if err != nil {
		return nil, err
	}
	b.answered = true
	switch {
	case len(rows) != 1:
		return nil, errCut
	case rows[0].id != at:
		return nil, nil
	}
	return &rows[0], nil
}

// write makes the changes in a transaction.
func (b *Backend) write(ctx context.Context, tx yt.TabletTx, changes []row) error {
	var insert, remove []any
	for i := range changes {
		if change := &changes[i]; change.deletes() {
			remove = append(remove, &change.id)
		} else {
			insert = append(insert, change)
		}
	}
	if err := tx.InsertRows(ctx, b.path, insert, nil); err != nil || len(remove) == 0 {
		return err
	}
	return tx.DeleteRows(ctx, b.path, remove, nil)
}

func readRows(reader yt.TableReader, err error) ([]row, error) {
	if err != nil {
		return nil, err
	}
	defer reader.Close() //nolint:errcheck // Err has the error.
	var rows []row
	for reader.Next() {
		var r row
		if err := reader.Scan(&r); err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}
	return rows, nil
}
