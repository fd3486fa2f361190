package ytstate_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// tight are a cluster's limits, to the scale of site.small.
func tight() ytfake.Limits { return ytfake.Limits{TxRows: 7, ValueBytes: 200, SelectRows: 4} }

// at calls f at request n from now, if there is one, and reports in reached whether there was.
func at(server *ytfake.Server, n int, f func() ytfake.Fault) (reached *atomic.Bool) {
	var seen atomic.Int64
	reached = new(atomic.Bool)
	server.Inject(func(string) ytfake.Fault {
		if seen.Add(1) != int64(n)+1 {
			return ytfake.None
		}
		reached.Store(true)
		return f()
	})
	return reached
}

func applied(old, changes map[string]string) map[string]string {
	m := maps.Clone(old)
	maps.Copy(m, changes)
	maps.DeleteFunc(m, func(_, value string) bool { return value == "" })
	return m
}

// wantOneOf loads the table anew. Load sees every row, so it also fails if the log or a value has left one over.
func (s site) wantOneOf(candidates ...map[string]string) {
	s.Helper()
	seen, err := load(s.reader()) // It comes first, so it meets whatever log a failed commit has left.
	s.must(err)
	got, err := load(s.small())
	s.must(err)
	if !maps.Equal(seen, got) {
		s.Fatalf("a reader saw %q, and the next writer %q", seen, got)
	}
	if !slices.ContainsFunc(candidates, func(m map[string]string) bool { return maps.Equal(m, got) }) {
		s.Fatalf("got %q, want one of %q", got, candidates)
	}
}

// everyRequest runs f with a loaded writer for n = 0, 1, ... until f finds that request n is never made.
func everyRequest(t *testing.T, f func(s site, server *ytfake.Server, b *ytstate.Backend, n int) bool) {
	s, server := fakeSite(t, tight())
	for n := 0; ; n++ {
		s.path += "x"
		b := s.writer()
		s.must(commit(b, before))
		if !f(s, server, b, n) {
			if n < 20 {
				t.Errorf("a staged commit took only %d requests", n)
			}
			return
		}
	}
}

// Both commits need staging.
var (
	before  = map[string]string{"a": "three parts", "b": "1", "c": "two rows"}
	changes = map[string]string{"a": "x", "b": "", "d": "this one has seven of them"}
	after   = applied(before, changes)
)

func TestFaultAtEveryRequest(t *testing.T) {
	for name, c := range map[string]struct {
		fault ytfake.Fault
		next  map[string]string // what the writer commits next; nil if it crashes
	}{
		"reply lost, then a crash":            {ytfake.LoseReply, nil},
		"refused or cut, then a crash":        {ytfake.Trailer, nil},
		"reply lost, then other records":      {ytfake.LoseReply, map[string]string{"a": "y", "d": "z"}},
		"refused or cut, then the same again": {ytfake.Trailer, changes},
	} {
		t.Run(name, func(t *testing.T) {
			everyRequest(t, func(s site, server *ytfake.Server, b *ytstate.Backend, n int) bool {
				reached := at(server, n, func() ytfake.Fault { return c.fault })
				err := commit(b, changes)
				server.Inject(nil)
				// A reply that is cut before its first row is asked for again, so not every fault shows.
				if err != nil && !reached.Load() || errors.Is(err, ytstate.ErrFenced) || errors.Is(err, ytstate.ErrCorrupt) {
					t.Fatalf("request %d: Commit: %v", n, err)
				}
				if c.next != nil {
					s.must(commit(b, c.next))
				}
				if err == nil {
					s.want(applied(after, c.next))
				} else {
					s.wantOneOf(applied(before, c.next), applied(after, c.next))
				}
				return reached.Load()
			})
		})
	}
}

func TestBatchesFitInAValue(t *testing.T) {
	s, _ := fakeSite(t, tight())
	want := map[string]string{strings.Repeat("k", 100): "three parts", strings.Repeat("l", 100): "three parts"}
	s.must(commit(s.writer(), want))
	s.want(want)
}

func TestTakeoverAtEveryRequest(t *testing.T) {
	everyRequest(t, func(s site, server *ytfake.Server, b *ytstate.Backend, n int) bool {
		successor, loaded := s.small(), make(chan map[string]string, 1)
		reached := at(server, n, func() ytfake.Fault {
			got, err := load(successor)
			if err != nil {
				t.Errorf("request %d: the successor's Load: %v", n, err)
			}
			loaded <- got
			return ytfake.None
		})
		err := commit(b, changes)
		server.Inject(nil)
		if !reached.Load() {
			return false
		}
		got := <-loaded
		if !errors.Is(err, ytstate.ErrFenced) || !maps.Equal(got, before) && !maps.Equal(got, after) {
			t.Fatalf("request %d: Commit: %v; the successor loaded %q", n, err, got)
		}
		s.must(commit(successor, nil))
		s.want(got)
		return true
	})
}

// Commits and loads fail anywhere, commits arrive after they were given up on, and the writer restarts.
func TestAnyHistoryOfFaults(t *testing.T) {
	values := rapid.SampledFrom([]string{"", "", "a", "b", "two rows", "this one has seven of them"})
	batches := rapid.MapOfN(rapid.SampledFrom(strings.Split("abcdef", "")), values, 0, 4)
	faults := rapid.SampledFrom([]ytfake.Fault{ytfake.Delay, ytfake.LoseReply, ytfake.Refuse, ytfake.Trailer})
	rapid.Check(t, func(t *rapid.T) {
		s, server := fakeSite(t, tight())
		b, candidates := s.writer(), []map[string]string{{}}
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			fault, failAt, landAt := faults.Draw(t, "fault"), rapid.Int64Range(0, 40).Draw(t, "failAt"), rapid.Int64Range(0, 12).Draw(t, "landAt")
			var seen atomic.Int64
			server.Inject(func(command string) ytfake.Fault {
				n := seen.Add(1)
				if n == landAt {
					server.Land()
				}
				if n == failAt || fault == ytfake.Delay && n > failAt && command == "commit_transaction" {
					return fault
				}
				return ytfake.None
			})
			var err error
			if rapid.IntRange(0, 3).Draw(t, "action") == 3 {
				_, err = load(b)
				if err != nil {
					server.Inject(nil)
					b = s.writer()
				}
			} else {
				changes := batches.Draw(t, "changes")
				var next []map[string]string
				for _, m := range candidates {
					next = append(next, applied(m, changes))
				}
				err = commit(b, changes)
				if err != nil {
					next = append(next, candidates...)
				}
				candidates = next
			}
			if errors.Is(err, ytstate.ErrFenced) || errors.Is(err, ytstate.ErrCorrupt) {
				t.Fatalf("a fault was misread: %v", err)
			}
		}
		server.Inject(nil)
		got, err := load(s.small())
		s.must(err)
		server.Land() // Nothing may change after a claim.
		s.want(got)
		s.wantOneOf(candidates...)
	})
}

func TestOwnLateCommitIsNoRival(t *testing.T) {
	s, server := fakeSite(t, tight())
	b := s.writer()
	server.FailNext("commit_transaction", ytfake.Delay)
	if commit(b, map[string]string{"a": "three parts"}) == nil {
		t.Fatal("the delayed commit succeeded")
	}
	at(server, 2, func() ytfake.Fault { server.Land(); return ytfake.None })
	s.must(commit(b, map[string]string{"a": "1"}))
	s.want(map[string]string{"a": "1"})
}

// The client repeats the commit, and hears that there is no such transaction.
func TestCommitOutlivesAHangUp(t *testing.T) {
	s, server := fakeSite(t, tight())
	b := s.writer()
	server.FailNext("commit_transaction", ytfake.HangUp)
	s.must(commit(b, changes))
	s.want(applied(map[string]string{}, changes))
}

func TestLoadIsWholeOrFails(t *testing.T) {
	s, server := fakeSite(t, tight())
	want := fill(30, "value")
	s.must(commit(s.writer(), want))
	for n, b := 0, s.small(); ; n++ {
		reached := at(server, n, func() ytfake.Fault { return ytfake.Trailer })
		got, err := load(b)
		if err == nil && !maps.Equal(got, want) || errors.Is(err, ytstate.ErrCorrupt) {
			t.Fatalf("request %d: Load gave %d records and error %v", n, len(got), err)
		}
		if !reached.Load() {
			s.must(err)
			return
		}
	}
}

func TestCostFollowsTheRecordsChanged(t *testing.T) {
	cost := func(held, changed int) int {
		s, server := fakeSite(t, tight())
		b := s.writer()
		s.must(commit(b, fill(held, "a")))
		start := server.Moved()
		s.must(commit(b, fill(changed, "b")))
		return server.Moved() - start
	}
	for _, changed := range []int{3, 20} {
		if few, many := cost(20, changed), cost(100, changed); few != many || many > 3*changed {
			t.Errorf("%d changes moved %d rows among 20 records, and %d among 100", changed, few, many)
		}
	}
}
