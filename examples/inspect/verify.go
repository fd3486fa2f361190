package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// maxDamage is how many faults are listed before the reading stops.
const maxDamage = 20

var errTooMuchDamage = errors.New("too much damage")

// A verifier reads every record of a checkpoint, and makes the report. It holds one key at a time.
type verifier struct {
	opts     options
	progress *progress
	report   report
	joins    map[uint64]*storedJoin
	seed     maphash.Seed
}

type storedJoin struct {
	stored *checkpoint.Join
	report *joinReport
	states *stateReader
	found  checkpoint.Count // the records of sound keys
	// unmatched is the sum of a hash for each key's turn, less that for each timer's. It ends at 0 if the two agree.
	unmatched uint64
}

func newVerifier(opts options, p *progress) *verifier {
	return &verifier{opts: opts, progress: p, joins: map[uint64]*storedJoin{}, seed: maphash.MakeSeed()}
}

// read returns an error only if there is nothing to report. Damage is part of the report.
func (v *verifier) read(ctx context.Context, backend state.Backend) (*report, error) {
	defer v.progress.stop()
	scanner := checkpoint.Scanner{OnManifest: v.manifest, OnKey: v.key, OnTimer: v.timer}
	err := backend.Load(ctx, func(rec state.Record) error {
		if string(rec.Key) == "z" { // kafkajoin keeps its place in the changelog beside the checkpoint
			return nil
		}
		v.report.Records++
		v.report.Bytes += int64(len(rec.Key) + len(rec.Value))
		v.progress.show(v.report.Records, v.report.Bytes, v.share())
		err := scanner.Visit(rec)
		if v.report.Version == 0 {
			return err
		}
		return v.note(err)
	})
	if err == nil {
		err = scanner.End()
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case v.report.Version == 0 && err == nil:
		return nil, errors.New("nothing has been committed there")
	case v.report.Version == 0:
		return nil, err
	case !errors.Is(err, errTooMuchDamage):
		_ = v.note(err)
	}
	v.finish(err == nil)
	return &v.report, nil
}

// note lists a fault, if err is one. It returns an error once there are too many.
func (v *verifier) note(err error) error {
	if err != nil {
		v.report.Damage = append(v.report.Damage, printable(err.Error()))
	}
	if len(v.report.Damage) >= maxDamage {
		return errTooMuchDamage
	}
	return nil
}

// share returns the part of the keys that has been read.
func (v *verifier) share() float64 {
	var read, all int64
	for _, j := range v.joins {
		stored := j.stored.Count()
		read, all = read+j.found.Heads+j.found.Loose, all+stored.Heads+stored.Loose
	}
	return float64(read) / float64(max(all, 1))
}

func (v *verifier) manifest(m *checkpoint.Manifest) (err error) {
	v.report.Position, err = wire.Generic(m.Position)
	if err != nil {
		return fmt.Errorf("the position: %w", err)
	}
	for i := range m.Joins {
		j := &m.Joins[i]
		states, err := newStateReader(j)
		if err != nil {
			return err
		}
		r := &joinReport{Name: j.Name, Shape: window.Shape(j.Shape).String(), Rule: j.Rule, Window: j.Window,
			Types: j.Types}
		for _, p := range j.Runners {
			r.Runners = append(r.Runners, runnerReport{window.Time(p.Left).String(), window.Time(p.Right).String()})
		}
		v.report.Joins = append(v.report.Joins, r)
		v.joins[j.Number] = &storedJoin{stored: j, report: r, states: states}
	}
	v.report.Version = m.Version
	return nil
}

func (v *verifier) hash(turn checkpoint.Turn, name checkpoint.Name) uint64 {
	return maphash.Comparable(v.seed, [3]uint64{uint64(turn.Due), turn.Birth, maphash.Bytes(v.seed, name)})
}

// key notes a key's damage itself, so that the record after it is still read.
func (v *verifier) key(k *checkpoint.StoredKey) error {
	j := v.joins[k.Join]
	if j == nil {
		return v.note(fmt.Errorf("record %x belongs to no join", []byte(k.Name)))
	}
	if k.Records > 0 {
		j.unmatched += v.hash(k.Turn, k.Name)
	}
	for _, row := range k.Loose {
		j.unmatched += v.hash(row.Timer(), k.Name)
	}
	key, err := wire.Generic(k.Key)
	if err != nil {
		return v.note(fmt.Errorf("the key of record %x: %w", []byte(k.Name), err))
	}
	size := keyReport{Key: key, Bytes: int64(k.Bytes)}
	asked := v.opts.key != nil && isKey(key, *v.opts.key)
	err = j.states.read(k, func(it item) {
		if it.Kind != "accumulator" {
			size.Rows++
		}
		if asked {
			size.Holds = append(size.Holds, it)
		}
	})
	if err != nil {
		return v.note(fmt.Errorf("in %s, key %s: %w", j.stored.Label(), compact(key), err))
	}
	j.found.Add(k)
	r := j.report
	r.Keys, r.Rows, r.Bytes = r.Keys+1, r.Rows+size.Rows, r.Bytes+size.Bytes
	if asked {
		r.Found = append(r.Found, size)
	}
	size.Holds = nil
	r.Largest = append(r.Largest, size)
	if len(r.Largest)/2 > v.opts.top {
		r.trim(v.opts.top)
	}
	return nil
}

// isKey reports whether the text of the flag -key names a key.
func isKey(key any, text string) bool {
	plain, isString := key.(string)
	return isString && plain == text || compact(key) == text
}

func (r *joinReport) trim(n int) {
	slices.SortStableFunc(r.Largest, func(a, b keyReport) int { return cmp.Compare(b.Bytes, a.Bytes) })
	r.Largest = r.Largest[:min(n, len(r.Largest))]
}

func (v *verifier) timer(timers checkpoint.Timers, turn checkpoint.Turn, name checkpoint.Name) error {
	j := v.joins[timers.Join]
	if j == nil || j.stored.Timers == "" {
		return fmt.Errorf("the timer of record %x belongs to no join that keeps timers", []byte(name))
	}
	j.unmatched -= v.hash(turn, name)
	return nil
}

// finish checks that nothing is missing, if all records have been read.
func (v *verifier) finish(whole bool) {
	for _, r := range v.report.Joins {
		r.trim(v.opts.top)
		for _, j := range v.joins {
			switch {
			case j.report != r || !whole:
			case j.found != j.stored.Count():
				_ = v.note(fmt.Errorf("%s has %v that are sound, and the manifest says %v",
					j.stored.Label(), j.found, j.stored.Count()))
			case j.stored.Timers != "" && j.unmatched != 0:
				_ = v.note(fmt.Errorf("the timers of %s do not match its keys", j.stored.Label()))
			}
		}
	}
}
