package statetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/streamjoin/streamjoin/state"
)

// A diskRun calls a Disk as Runners and a Checkpointer do. Its want is the committed records.
type diskRun struct {
	*backendRun
	working batch
}

// A frozenState is a Frozen and the records that it should have.
type frozenState struct {
	state.Frozen
	records batch
}

func runDisk(t reporter, open Opener, check func(*diskRun)) {
	runBackend(t, open, func(b *backendRun) { check(&diskRun{b, batch{}}) })
}

func (d *diskRun) disk() state.Disk {
	d.t.Helper()
	disk, ok := d.backend.(state.Disk)
	if !ok {
		d.t.Fatalf("the Opener returned a %T, which is not a state.Disk", d.backend)
	}
	return disk
}

func (d *diskRun) check(call string, err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("%s: %v", call, err)
	}
}

func (d *diskRun) restart() {
	d.t.Helper()
	d.reopen()
	d.working = maps.Clone(d.want)
}

func (d *diskRun) revert() {
	d.t.Helper()
	d.check("Revert", d.disk().Revert(d.t.Context()))
	d.working = maps.Clone(d.want)
}

// stage stages records in no particular order.
func (d *diskRun) stage(records batch) {
	d.t.Helper()
	var list []state.Record
	for _, key := range slices.Sorted(maps.Keys(records)) {
		list = append(list, state.Record{Key: []byte(key), Value: bytes.Clone(records[key])})
	}
	d.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	d.stageList(list)
}

func (d *diskRun) stageList(records []state.Record) {
	d.t.Helper()
	for _, r := range records {
		apply(d.working, batch{string(r.Key): bytes.Clone(r.Value)})
	}
	d.check("Stage", d.disk().Stage(d.t.Context(), records))
}

func (d *diskRun) freeze() frozenState {
	d.t.Helper()
	f, err := d.disk().Freeze(d.t.Context())
	d.check("Freeze", err)
	return frozenState{f, maps.Clone(d.working)}
}

func (d *diskRun) commitFrozen(f frozenState) {
	d.t.Helper()
	d.check("Commit of a Frozen", f.Commit(d.t.Context()))
	d.want = maps.Clone(f.records)
}

func (d *diskRun) verifyChanges(f frozenState) {
	d.t.Helper()
	got := maps.Clone(d.want)
	d.check("Changes", f.Changes(d.t.Context(), func(r state.Record) error {
		apply(got, batch{string(r.Key): bytes.Clone(r.Value)})
		return nil
	}))
	if diff := firstDifference(got, f.records); diff != "" {
		d.t.Fatalf("the committed records with the Changes applied: %s", diff)
	}
}

func (d *diskRun) verifyGet(key string) {
	d.t.Helper()
	d.check("Get", checkGet(d.t.Context(), d.disk(), key, d.working[key]))
}

func checkGet(ctx context.Context, disk state.Disk, key string, want []byte) error {
	const before = "dst"
	got, err := disk.Get(ctx, []byte(before), []byte(key))
	if err == nil && string(got) != before+string(want) {
		err = fmt.Errorf("key %q gave %s, want %s appended to %q", key, show(got), show(want), before)
	}
	clear(got) // The bytes are the caller's.
	return err
}

func (d *diskRun) verifyScan(from, to []byte) {
	d.t.Helper()
	d.check("Scan", checkScan(d.t.Context(), d.disk(), from, to, d.working))
}

func checkScan(ctx context.Context, disk state.Disk, from, to []byte, all batch) error {
	got, last := batch{}, ""
	err := disk.Scan(ctx, from, to, func(r state.Record) error {
		if string(r.Key) <= last {
			return fmt.Errorf("keys must ascend, but %q came after %q", r.Key, last)
		}
		last = string(r.Key)
		got[last] = bytes.Clone(r.Value)
		return nil
	})
	want := maps.Clone(all)
	maps.DeleteFunc(want, func(key string, _ []byte) bool {
		return key < string(from) || to != nil && key >= string(to)
	})
	if diff := firstDifference(got, want); err == nil && diff != "" {
		return fmt.Errorf("from %q to %q: %s", from, to, diff)
	}
	return err
}

// verifyWorking scans everything, and gets each key that is there, each that is committed, and some others.
func (d *diskRun) verifyWorking() {
	d.t.Helper()
	d.verifyScan(nil, nil)
	for key := range d.working {
		d.verifyGet(key)
		d.verifyGet(key + "\x00")
	}
	for key := range d.want {
		d.verifyGet(key)
	}
}

func (d *diskRun) verifyStops(method string, call func(visit func(state.Record) error) error) {
	d.t.Helper()
	calls, stop := 0, errors.New("stop")
	err := call(func(state.Record) error {
		calls++
		if calls == 2 {
			return stop
		}
		return nil
	})
	if calls != 2 || !errors.Is(err, stop) {
		d.t.Fatalf("visit failed at its call 2, but %s made %d calls and returned %v", method, calls, err)
	}
}

// concurrently runs other beside a few goroutines, each of which stages and reads keys of its own.
func (d *diskRun) concurrently(other func() error) {
	d.t.Helper()
	const workers = 3
	ctx, disk, errs := d.t.Context(), d.disk(), make(chan error)
	var owned [workers]batch
	for n := range owned {
		own, value := maps.Clone(d.working), d.bytes(3000)
		owned[n] = batch{}
		go func() {
			var err error
			for i := 0; i < 120 && err == nil; i++ {
				key := fmt.Sprint(n, "/", i*7%50)
				own[key], owned[n][key] = value[i:], value[i:]
				err = errors.Join(disk.Stage(ctx, []state.Record{{Key: []byte(key), Value: bytes.Clone(value[i:])}}),
					checkGet(ctx, disk, key, own[key]))
				if err == nil && i%10 == 0 {
					err = checkScan(ctx, disk, fmt.Append(nil, n), fmt.Append(nil, n+1), own)
				}
			}
			errs <- err
		}()
	}
	err := other()
	for range owned {
		err = errors.Join(err, <-errs)
	}
	d.check("with several goroutines", err)
	for _, records := range owned {
		apply(d.working, records)
	}
}
