package pebblestate

// A journal is the tables that were written from staged records since the last commit, oldest first.
// It costs no writes, as it only holds tables that the engine or the tail has been given.
type journal struct {
	entries []journalEntry
	size    int64
	start   uint64 // it has all the steps after this one
}

type journalEntry struct {
	table *table
	step  uint64 // that of its last record
}

// add takes over the caller's hold on a table. If that makes the journal larger than limit, it forgets everything.
func (j *journal) add(t *table, step uint64, limit int64) (forgotten []*table) {
	j.entries = append(j.entries, journalEntry{t, step})
	j.size += t.size.Load()
	if j.size <= limit {
		return nil
	}
	return j.forget(step)
}

// forget removes the tables up to a step. The caller releases them.
func (j *journal) forget(step uint64) (forgotten []*table) {
	for len(j.entries) > 0 && j.entries[0].step <= step {
		forgotten = append(forgotten, j.entries[0].table)
		j.size -= j.entries[0].table.size.Load()
		j.entries = j.entries[1:]
	}
	j.start = max(j.start, step)
	return forgotten
}

// upTo returns the tables up to a step, which the caller holds.
func (j *journal) upTo(step uint64) (tables []*table) {
	for _, e := range j.entries {
		if e.step <= step {
			tables = append(tables, e.table.hold())
		}
	}
	return tables
}
