package ytstate_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/yterrors"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// routine are the things that a live cluster does by itself. Each acts differently for each n.
var routine = map[string]func(server *ytfake.Server, n int){
	"a move": func(server *ytfake.Server, n int) {
		codes := ytfake.MoveCodes()
		server.MoveTablets(codes[n%len(codes)], 3)
	},
	"a restart": func(server *ytfake.Server, n int) { server.Restart(n % 2) },
}

func TestCommitOutlastsRoutineWork(t *testing.T) {
	for name, disturb := range routine {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // The client pauses before some of its own retries.
			everyRequest(t, func(s site, server *ytfake.Server, b *ytstate.Backend, n int) bool {
				reached := at(server, n, func() ytfake.Fault { disturb(server, n); return ytfake.None })
				s.must(commit(b, changes))
				server.Inject(nil)
				s.want(after)
				return reached.Load()
			})
		})
	}
}

func TestOpenAndLoadOutlastRoutineWork(t *testing.T) {
	for name, disturb := range routine {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, server := fakeSite(t, tight())
			want := fill(10, "value")
			s.must(commit(s.writer(), want))
			for n := 0; ; n++ {
				reached := at(server, n, func() ytfake.Fault { disturb(server, n); return ytfake.None })
				if got, err := load(s.small()); err != nil || !maps.Equal(got, want) {
					t.Fatalf("request %d: Load gave %d records and error %v", n, len(got), err)
				}
				at(server, n, func() ytfake.Fault { disturb(server, n); return ytfake.None })
				if got, err := load(s.reader()); err != nil || !maps.Equal(got, want) {
					t.Fatalf("request %d: a read-only Load gave %d records and error %v", n, len(got), err)
				}
				if !reached.Load() {
					break
				}
			}
			if mounts := server.Calls("mount_table"); mounts != 1 {
				t.Errorf("the table was mounted %d times", mounts)
			}
		})
	}
}

func TestEveryPassingErrorIsRetried(t *testing.T) {
	s, server := fakeSite(t, tight())
	b := s.writer()
	for _, code := range ytfake.MoveCodes() {
		server.MoveTablets(code, 2)
		if err := commit(b, before); err != nil {
			t.Errorf("code %d: Commit: %v", code, err)
		}
		server.MoveTablets(code, 2)
		if _, err := load(b); err != nil {
			t.Errorf("code %d: Load: %v", code, err)
		}
	}
	server.MoveTablets(yterrors.CodeUniqueIndexConflict, 2)
	if err := commit(b, before); err == nil {
		t.Error("Commit tried again after an error that does not pass")
	}
}

// defaults returns a backend with the default limits that has loaded the table.
func (s site) defaults() *ytstate.Backend {
	b, err := ytstate.Open(context.Background(), s.client, s.path)
	s.must(err)
	_, err = load(b)
	s.must(err)
	return b
}

func TestTinyRecordsDoNotMakeTheNextPageHuge(t *testing.T) {
	s, server := fakeSite(t, ytfake.Limits{})
	want := fill(1100, "tiny")
	want["large"] = strings.Repeat("x", 12<<20)
	s.must(commit(s.defaults(), want))
	if got, err := load(s.defaults()); err != nil || !maps.Equal(got, want) {
		t.Fatalf("Load gave %d records and error %v", len(got), err)
	}
	if got := server.HeaviestSelect(); got > 8<<20+64<<10 {
		t.Errorf("a page has %d bytes", got)
	}
}

// The value starts in parts of 32 KiB, as earlier releases wrote it.
func TestVersionsOfARowStayLight(t *testing.T) {
	s, _ := fakeSite(t, ytfake.Limits{})
	b := s.defaults()
	b.Shrink(32<<10, 50_000, 8<<20, 10_000)
	s.must(commit(b, map[string]string{"k": strings.Repeat("a", 100<<10)}))
	want := map[string]string{"k": strings.Repeat("b", 20<<10)}
	s.must(commit(s.defaults(), want))
	s.want(want)

	const versions, allowed = 15_400, 512 << 20 // in 30 minutes at full pace, and for one row
	for _, r := range s.rows() {
		if weight := int64(len(r["value"].(string))) * versions; weight > allowed/4 {
			t.Errorf("the versions of a row could weigh %d MiB", weight>>20)
		}
	}
}

func TestContextEndsTheRetries(t *testing.T) {
	s, server := fakeSite(t, tight())
	b := s.writer()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.MoveTablets(yterrors.CodeNoSuchTablet, 1<<30)
	at(server, 7, func() ytfake.Fault { cancel(); return ytfake.None })
	if err := b.Commit(ctx, nil); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "the tablet is moving") {
		t.Errorf("Commit: %v, want the context's error and the cluster's", err)
	}
}

func TestBehindABalancer(t *testing.T) {
	for name, c := range map[string]struct {
		listing  ytfake.Listing
		discover bool
		want     string // in the error
	}{
		"with discovery":       {ytfake.Reachable, true, ""},
		"proxies out of reach": {ytfake.Unreachable, true, "turn the client's proxy discovery off"},
		"without discovery":    {ytfake.Reachable, false, "turn the client's proxy discovery on"},
	} {
		t.Run(name, func(t *testing.T) {
			s, server := fakeSite(t, tight())
			s.client = server.NewClient(server.StartBalancer(7, c.listing), c.discover)
			b := s.small()
			b.SetPatience(time.Hour, 0)
			_, err := load(b)
			if c.want != "" {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("Load: %v, want an error with %q", err, c.want)
				}
				return
			}
			s.must(err)
			s.must(commit(b, before))
			s.want(before)
		})
	}
}

func TestBudgetEndsTheRetries(t *testing.T) {
	s, server := fakeSite(t, tight())
	b := s.writer()
	b.SetPatience(10*time.Millisecond, 0)
	server.MoveTablets(yterrors.CodeNoSuchTablet, 1<<30)
	if err := commit(b, before); err == nil || !strings.Contains(err.Error(), "still failing after 10ms") {
		t.Errorf("Commit: %v", err)
	}
	server.MoveTablets(0, 0)
	s.must(commit(b, before))
	s.want(before)
}

// Time runs 25 times as fast here, and the double keeps versions for the time of 40 transactions. The burst is 10.
// A slower machine only commits less often, so it cannot fail the test.
func TestCommitsStayUnderTheLimitOnVersions(t *testing.T) {
	s, _ := fakeSite(t, ytfake.Limits{RowVersions: 58, VersionLife: 200 * time.Millisecond})
	for range 8 { // A restart must not bring a new burst.
		b := s.small()
		b.ScalePace(25, 100)
		_, err := load(b)
		s.must(err)
		for range 10 {
			s.must(commit(b, nil))
		}
	}
}
