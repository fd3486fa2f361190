package statetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/streamjoin/streamjoin/state"
)

// An Opener opens a backend on the same file, table or other place each time, as a restarted program does.
type Opener func() (state.Backend, error)

// Backend checks a [state.Backend]. For each rule it calls place for a new, empty place to keep records
// in. It has one backend open there at a time, and closes each that is an [io.Closer].
//
// Two rules, which -short skips, commit 110,000 records at once and a value of 17 MiB. The kit can make
// a commit fail only by cancelling it: test crashes and your medium's own faults as well.
func Backend(t *testing.T, place func(t *testing.T) Opener) {
	t.Helper()
	rules := backendRules()
	if !testing.Short() {
		rules = append(rules, backendSizeRules()...)
	}
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) { runBackend(t, place(t), r.check) })
	}
}

// A batch is the records of one commit, by key.
type batch = map[string][]byte

func backendRules() []rule[*backendRun] {
	return []rule[*backendRun]{
		{"a new backend is empty, and an empty commit changes nothing", func(b *backendRun) {
			b.commit(nil)
			b.verify()
			b.commit(b.fill(0, 3, 10))
			b.commit(nil)
			b.verify()
		}},
		{"a commit outlives the backend", func(b *backendRun) {
			for n := range 3 {
				b.commit(b.fill(n, n+1, 10))
				b.reopen()
			}
		}},
		{"Load is in order of key bytes, which may be any", func(b *backendRun) {
			for _, keys := range [][]string{
				{"\xff", "\xff\xff", "\x80", "a\x00", "b", `"`, `\`, "{key}", strings.Repeat("\xff", 255)},
				{"\x00", "\x00\x00", "\x7f", "a", "A", "a ", "'; --", "`]\n", "é", strings.Repeat("\xff", 254)},
			} {
				records := batch{}
				for _, key := range keys {
					records[key] = []byte(key)
				}
				b.commit(records)
			}
			b.verify()
		}},
		{"a record replaces the whole value", func(b *backendRun) {
			for _, size := range []int{10, 100_000, 70_000, 1, 5000} {
				b.commit(b.fill(0, 2, size))
				b.verify()
			}
		}},
		{"an empty value deletes the key, there or not", func(b *backendRun) {
			b.commit(batch{"a": {1}, "b": {2}, "c": {0}, "d": nil})
			b.commit(batch{"a": nil, "b": {}, "bb": {}, "e": nil})
			b.verify()
			b.commit(batch{"a": {3}, "c": nil})
			b.verify()
		}},
		{"Load stops at the first error of visit and returns it", func(b *backendRun) {
			b.commit(b.fill(0, 5, 10))
			calls, stop := 0, errors.New("stop")
			err := b.backend.Load(b.t.Context(), func(state.Record) error {
				if calls++; calls == 2 {
					return stop
				}
				return nil
			})
			if calls != 2 || !errors.Is(err, stop) {
				b.t.Fatalf("visit failed at its call 2, but Load made %d calls and returned %v", calls, err)
			}
			b.verify()
		}},
		{"a failed commit applies all or nothing, and can be tried again", func(b *backendRun) {
			for polls := range 24 {
				records := b.fill(polls, polls+8, 10)
				records[numbered(polls)] = nil
				b.interrupt(polls, records)
				if polls%2 == 0 {
					b.commit(records)
				} else {
					b.resolveOutcome(records)
				}
			}
			b.verify()
		}},
		{"any history agrees with a map", func(b *backendRun) {
			for range 40 {
				records := batch{}
				for range b.IntN(60) {
					records[numbered(b.IntN(200))] = b.bytes(b.IntN(3) << b.IntN(14))
				}
				if b.commit(records); b.IntN(5) == 0 {
					b.verify()
				}
			}
			b.verify()
		}},
	}
}

func backendSizeRules() []rule[*backendRun] {
	return []rule[*backendRun]{
		{"a commit may have any number of records", func(b *backendRun) {
			b.commit(b.fill(0, 110_000, 2))
			b.reopen()
		}},
		{"a value may have any length", func(b *backendRun) {
			for _, size := range []int{17 << 20, 10} {
				b.commit(batch{"a": {1}, "hot": b.bytes(size), "z": {2}})
				b.reopen()
			}
		}},
	}
}

// A backendRun calls a backend as a Checkpointer does, and compares what it loads with a map.
type backendRun struct {
	source
	t       reporter
	open    Opener
	backend state.Backend
	want    batch
}

func runBackend(t reporter, open Opener, check func(*backendRun)) {
	b := &backendRun{source: newSource(), t: t, open: open, want: batch{}}
	defer b.close()
	b.reopen()
	check(b)
}

func numbered(n int) string { return fmt.Sprintf("%06d", n) }

func (b *backendRun) fill(from, to, size int) batch {
	records := batch{}
	for n := from; n < to; n++ {
		records[numbered(n)] = b.bytes(size)
	}
	return records
}

func (b *backendRun) close() {
	b.t.Helper()
	c, ok := b.backend.(io.Closer)
	if b.backend = nil; ok {
		if err := c.Close(); err != nil {
			b.t.Fatalf("Close: %v", err)
		}
	}
}

func (b *backendRun) reopen() {
	b.t.Helper()
	b.close()
	backend, err := b.open()
	if err != nil {
		b.t.Fatalf("open: %v", err)
	}
	b.backend = backend
	if d := firstDifference(b.load(), b.want); d != "" {
		b.t.Fatalf("Load of a newly opened backend: %s", d)
	}
}

// verify checks the open backend, and then a new one.
func (b *backendRun) verify() {
	b.t.Helper()
	if d := firstDifference(b.load(), b.want); d != "" {
		b.t.Fatalf("Load after Commit: %s", d)
	}
	b.reopen()
}

func (b *backendRun) load() batch {
	b.t.Helper()
	got, last := batch{}, ""
	err := b.backend.Load(b.t.Context(), func(r state.Record) error {
		if string(r.Key) <= last {
			return fmt.Errorf("keys must ascend, but %q came after %q", r.Key, last)
		}
		last = string(r.Key)
		got[last] = bytes.Clone(r.Value)
		return nil
	})
	if err != nil {
		b.t.Fatalf("Load: %v", err)
	}
	return got
}

// try commits a copy of the records, and then wipes it to expose a backend that keeps it.
func (b *backendRun) try(ctx context.Context, records batch) error {
	b.t.Helper()
	keys := slices.Sorted(maps.Keys(records))
	var list []state.Record
	for _, key := range keys {
		list = append(list, state.Record{Key: []byte(key), Value: bytes.Clone(records[key])})
	}
	err := b.backend.Commit(ctx, list)
	for i, r := range list {
		if string(r.Key) != keys[i] || !bytes.Equal(r.Value, records[keys[i]]) {
			b.t.Fatalf("Commit must not change its records, but changed that of key %q", keys[i])
		}
		clear(r.Key)
		clear(r.Value)
	}
	clear(list)
	if err == nil {
		apply(b.want, records)
	}
	return err
}

func (b *backendRun) commit(records batch) {
	b.t.Helper()
	if err := b.try(b.t.Context(), records); err != nil {
		b.t.Fatalf("Commit of %d records: %v", len(records), err)
	}
}

// interrupt commits with a context that ends once it has been asked so many times whether it has.
func (b *backendRun) interrupt(polls int, records batch) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	c := &countdownContext{Context: ctx, cancel: cancel}
	c.left.Store(int64(polls))
	if err := b.try(c, records); err != nil && ctx.Err() == nil {
		b.t.Fatalf("Commit of %d records: %v", len(records), err)
	}
}

// resolveOutcome finds out whether an interrupted commit of the records took place.
func (b *backendRun) resolveOutcome(records batch) {
	b.t.Helper()
	got := b.load()
	if none := firstDifference(got, b.want); none != "" {
		apply(b.want, records)
		if all := firstDifference(got, b.want); all != "" {
			b.t.Fatalf("a cancelled Commit applied neither nothing (%s) nor all (%s)", none, all)
		}
	}
}

type countdownContext struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func (c *countdownContext) poll() context.Context {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context
}

func (c *countdownContext) Done() <-chan struct{} { return c.poll().Done() }
func (c *countdownContext) Err() error            { return c.poll().Err() }

func apply(dst, records batch) {
	for key, value := range records {
		if dst[key] = value; len(value) == 0 {
			delete(dst, key)
		}
	}
}

// firstDifference describes the first difference, or returns "" if there is none.
func firstDifference(got, want batch) string {
	if maps.EqualFunc(got, want, bytes.Equal) {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(got)) {
		if value, ok := want[key]; !ok {
			return fmt.Sprintf("key %q has %s, but should be absent", key, show(got[key]))
		} else if !bytes.Equal(got[key], value) {
			return fmt.Sprintf("key %q has %s, want %s", key, show(got[key]), show(value))
		}
	}
	keys := slices.Sorted(maps.Keys(want))
	missing := slices.IndexFunc(keys, func(key string) bool { return got[key] == nil })
	return fmt.Sprintf("key %q is missing", keys[missing])
}
