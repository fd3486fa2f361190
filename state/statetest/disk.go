package statetest

import (
	"context"
	"maps"
	"testing"

	"github.com/streamjoin/streamjoin/state"
)

// Disk checks a [state.Disk], which is what the Opener must return. It runs the rules of [Backend] too, and uses place
// in the same way. Give the Disk little memory, so that the kit's few megabytes do not all stay in its buffers.
//
//	func TestDisk(t *testing.T) {
//		statetest.Disk(t, func(t *testing.T) statetest.Opener {
//			dir := t.TempDir()
//			return func() (state.Backend, error) { return pebblestate.Open(dir, &pebblestate.Options{Memory: 1}) }
//		})
//	}
//
// Run it with the race detector as well: one rule calls the Disk from several goroutines.
func Disk(t *testing.T, place func(t *testing.T) Opener) {
	t.Helper()
	Backend(t, place)
	for _, r := range diskRules() {
		t.Run(r.name, func(t *testing.T) { runDisk(t, place(t), r.check) })
	}
}

func diskRules() []rule[*diskRun] {
	return []rule[*diskRun]{
		{"CacheBytes is positive", func(d *diskRun) {
			if n := d.disk().CacheBytes(); n <= 0 {
				d.t.Fatalf("CacheBytes is %d", n)
			}
		}},
		{"Get and Scan see what was committed and what is staged", func(d *diskRun) {
			d.commit(d.fill(0, 10, 10))
			d.restart()
			d.stage(d.fill(5, 15, 20))
			d.stage(batch{numbered(1): nil, numbered(7): {}, numbered(20): nil})
			d.verifyWorking()
		}},
		{"of two staged records with one key the later counts", func(d *diskRun) {
			var records []state.Record
			for n := range 500 {
				records = append(records, state.Record{Key: []byte(numbered(d.IntN(40))), Value: d.bytes(n % 3)})
			}
			d.stageList(records)
			d.verifyWorking()
			d.commitFrozen(d.freeze())
			d.restart()
		}},
		{"Scan keeps to its bounds, in order of key bytes", func(d *diskRun) {
			keys := []string{"\x00", "\x00\x00", "a", "a\x00", "a\xff", "abcdefg", "abcdefg\x00",
				"abcdefgh", "b", "\xff", "\xff\xff"}
			for i, key := range keys {
				d.stage(batch{key: {1}})
				if i%4 == 0 {
					d.commitFrozen(d.freeze())
				}
			}
			for _, from := range append(keys, "", "aa") {
				d.verifyScan([]byte(from), nil)
				for _, to := range append(keys, "", "aa") {
					d.verifyScan([]byte(from), []byte(to))
				}
			}
		}},
		{"Scan and Changes stop at the first error of visit and return it", func(d *diskRun) {
			d.stage(d.fill(0, 5, 10))
			f := d.freeze()
			d.verifyStops("Scan", func(visit func(state.Record) error) error {
				return d.disk().Scan(d.t.Context(), nil, nil, visit)
			})
			d.verifyStops("Changes", func(visit func(state.Record) error) error {
				return f.Changes(d.t.Context(), visit)
			})
		}},
		{"the visit of Scan may call Get and Stage", func(d *diskRun) {
			d.stage(d.fill(0, 300, 4000))
			err := d.disk().Scan(d.t.Context(), nil, []byte("moved"), func(r state.Record) error {
				d.verifyGet(string(r.Key))
				d.stage(batch{string(r.Key): nil, "moved " + string(r.Key): r.Value})
				return nil
			})
			d.check("Scan", err)
			d.verifyWorking()
		}},
		{"what is only staged or frozen is gone after a restart or a Revert", func(d *diskRun) {
			d.commit(d.fill(0, 10, 10))
			for _, undo := range []func(){d.restart, d.revert} {
				for n := range 20 {
					d.stage(d.fill(5+20*n, 25+20*n, 4000))
				}
				d.freeze()
				d.stage(batch{numbered(0): nil})
				undo()
				d.verifyWorking()
			}
		}},
		{"Load and Commit first revert", func(d *diskRun) {
			d.stage(d.fill(0, 3, 10))
			d.commit(d.fill(2, 5, 10))
			d.working = maps.Clone(d.want)
			d.verifyWorking()
			d.stage(d.fill(0, 3, 10))
			d.verify()
		}},
		{"a Frozen commits what was staged before it, and no more", func(d *diskRun) {
			d.stage(d.fill(0, 10, 10))
			f := d.freeze()
			d.stage(d.fill(5, 400, 4000))
			d.stage(batch{numbered(0): nil})
			d.verifyChanges(f)
			d.commitFrozen(f)
			d.verifyWorking()
			d.restart()
		}},
		{"a Frozen includes earlier ones, which then do nothing", func(d *diskRun) {
			var all []frozenState
			for n := range 4 {
				d.stage(d.fill(n, n+3, 10))
				d.stage(batch{numbered(n): nil})
				all = append(all, d.freeze())
			}
			d.commitFrozen(all[0])
			d.verifyChanges(all[2])
			d.commitFrozen(all[2])
			d.check("Commit of an earlier Frozen", all[1].Commit(d.t.Context()))
			d.check("a second Commit of a Frozen", all[2].Commit(d.t.Context()))
			d.verifyChanges(all[3])
			d.restart()
		}},
		{"Changes has everything, however much was staged since the last commit", func(d *diskRun) {
			d.commit(d.fill(0, 200, 10))
			d.restart()
			for n := range 40 {
				d.stage(d.fill(100, 150, 4000))
				d.stage(batch{numbered(n): nil, numbered(300 + n): {1}})
			}
			d.verifyChanges(d.freeze())
		}},
		{"a failed commit of a Frozen can be tried again", func(d *diskRun) {
			for polls := range 6 {
				d.stage(d.fill(polls, polls+3, 10))
				f := d.freeze()
				ctx, cancel := context.WithCancel(d.t.Context())
				c := &countdownContext{Context: ctx, cancel: cancel}
				c.left.Store(int64(polls))
				if err := f.Commit(c); ctx.Err() == nil {
					d.check("Commit of a Frozen", err)
				}
				cancel()
				if polls%2 == 0 {
					f = d.freeze()
				}
				d.commitFrozen(f)
			}
			d.restart()
		}},
		{"several goroutines may work while a Frozen is committed", func(d *diskRun) {
			for range 3 {
				f := d.freeze()
				d.concurrently(func() error { return f.Commit(d.t.Context()) })
				d.want = f.records
				d.verifyWorking()
			}
			d.restart()
		}},
		{"any history of a Disk agrees with two maps", func(d *diskRun) {
			var waiting []frozenState
			for range 300 {
				switch n := d.IntN(24); {
				case n == 0:
					d.restart()
					waiting = nil
				case n == 1:
					d.revert()
					waiting = nil
				case n < 6:
					waiting = append(waiting, d.freeze())
				case n < 9 && len(waiting) > 0:
					i := d.IntN(len(waiting))
					d.verifyChanges(waiting[i])
					d.commitFrozen(waiting[i])
					waiting = waiting[i+1:]
				case n < 13:
					d.verifyScan([]byte(numbered(d.IntN(200))), []byte(numbered(d.IntN(200))))
					d.verifyGet(numbered(d.IntN(200)))
				default:
					records := batch{}
					for range d.IntN(60) {
						records[numbered(d.IntN(200))] = d.bytes(d.IntN(3) << d.IntN(14))
					}
					d.stage(records)
				}
			}
			d.verifyWorking()
		}},
	}
}
