package ytstate_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/migrate"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/ypath"
	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yt/ythttp"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/statetest"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

// A site is a path at which a test may make its table.
type site struct {
	rapid.TB
	client yt.Client
	path   ypath.Path
}

// fakeSite is for the tests that need faults or counts.
func fakeSite(t interface {
	rapid.TB
	Cleanup(func())
}, limits ytfake.Limits) (site, *ytfake.Server) {
	server := ytfake.Start(limits)
	t.Cleanup(server.Close)
	return site{t, server.Client, "//tmp/state"}, server
}

// newSite is on the cluster that STREAMJOIN_YT_PROXY names, or else on the double.
func newSite(t *testing.T, suffix string) site {
	name := "streamjoin-test-" + rand.Text() + suffix
	proxy := os.Getenv("STREAMJOIN_YT_PROXY")
	if proxy == "" {
		s, _ := fakeSite(t, ytfake.Limits{})
		return site{t, s.client, s.path.Child(name)}
	}
	t.Setenv("YT_TOKEN", "")
	t.Setenv("YT_PROXY_URL_ALIASING_CONFIG", "")
	client, err := ythttp.NewClient(&yt.Config{Proxy: proxy, Token: os.Getenv("STREAMJOIN_YT_TOKEN"), CompressionCodec: yt.ClientCodecGZIP})
	if err != nil {
		t.Fatal(err)
	}
	s := site{t, client, ypath.Path(cmp.Or(os.Getenv("STREAMJOIN_YT_DIR"), "//tmp")).Child(name)}
	t.Cleanup(func() {
		defer client.Stop()
		s.must(client.RemoveNode(context.Background(), s.path, nil))
	})
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// small opens the table with limits that a dozen records exceed.
func (s site) small() *ytstate.Backend {
	s.Helper()
	b, err := ytstate.Open(context.Background(), s.client, s.path)
	s.must(err)
	b.Shrink(4, 5, 40, 4)
	return b
}

// reader is small for reading only.
func (s site) reader() *ytstate.Backend {
	s.Helper()
	b, err := ytstate.OpenReadOnly(context.Background(), s.client, s.path)
	s.must(err)
	b.Shrink(4, 5, 40, 4)
	return b
}

// writer returns a small backend that has loaded the table.
func (s site) writer() *ytstate.Backend {
	s.Helper()
	b := s.small()
	_, err := load(b)
	s.must(err)
	return b
}

func (s site) want(want map[string]string) {
	s.Helper()
	got, err := load(s.small())
	s.must(err)
	if d := gocmp.Diff(want, got); d != "" {
		s.Fatalf("records (-want +got):\n%s", d)
	}
}

type anyRow = map[string]any

func (s site) rows() (rows []anyRow) {
	s.Helper()
	r, err := s.client.SelectRows(context.Background(), "* FROM `"+string(s.path)+"` LIMIT 1000", nil)
	s.must(err)
	for r.Next() {
		var row anyRow
		s.must(r.Scan(&row))
		rows = append(rows, row)
	}
	s.must(errors.Join(r.Err(), r.Close()))
	return rows
}

func (s site) put(area int, key string, part, size int, value string) {
	s.Helper()
	row := anyRow{"area": area, "key": key, "part": part, "size": size, "value": value}
	s.must(s.client.InsertRows(context.Background(), s.path, []any{row}, nil))
}

func (s site) putHead(value string) { s.put(2, "", 0, len(value), value) }

func (s site) remove(area int, key string, part int) {
	s.Helper()
	s.must(s.client.DeleteRows(context.Background(), s.path, []any{anyRow{"area": area, "key": key, "part": part}}, nil))
}

func load(b state.Backend) (map[string]string, error) {
	got := map[string]string{}
	return got, b.Load(context.Background(), func(r state.Record) error {
		got[string(r.Key)] = string(r.Value)
		return nil
	})
}

func commit(b state.Backend, changes map[string]string) error {
	var records []state.Record
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		records = append(records, state.Record{Key: []byte(key), Value: []byte(changes[key])})
	}
	return b.Commit(context.Background(), records)
}

func fill(n int, value string) map[string]string {
	changes := map[string]string{}
	for i := range n {
		changes[fmt.Sprintf("%04d", i)] = value
	}
	return changes
}

func TestContract(t *testing.T) {
	statetest.Backend(t, func(t *testing.T) statetest.Opener {
		info, _ := debug.ReadBuildInfo()
		race := info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		if race && strings.Contains(t.Name(), "may_have_any") && os.Getenv("STREAMJOIN_YT_FULL") == "" {
			t.Skip("slow with -race: set STREAMJOIN_YT_FULL=1")
		}
		s := newSite(t, "")
		return func() (state.Backend, error) { return ytstate.Open(t.Context(), s.client, s.path) }
	})
}

func TestReplacedWriterIsFenced(t *testing.T) {
	s := newSite(t, "")
	old := s.writer()
	s.must(commit(old, fill(3, "old")))
	successor := s.writer()
	for _, n := range []int{0, 1, 20} {
		if err := commit(old, fill(n, "stale")); !errors.Is(err, ytstate.ErrFenced) {
			t.Errorf("a replaced writer's commit of %d records: %v", n, err)
		}
	}
	s.small() // Opening alone claims nothing.
	s.must(commit(successor, map[string]string{"0001": "", "0002": "new"}))
	s.want(map[string]string{"0000": "old", "0002": "new"})
}

func TestLoadThatIsOvertakenIsFenced(t *testing.T) {
	for _, value := range []string{"a", "three parts"} {
		s := newSite(t, "")
		s.must(commit(s.writer(), fill(6, value)))
		b, overtaken := s.small(), false
		err := b.Load(t.Context(), func(state.Record) error {
			if overtaken {
				return nil
			}
			overtaken = true
			return commit(s.writer(), fill(6, "b"))
		})
		if !errors.Is(err, ytstate.ErrFenced) || commit(b, nil) == nil {
			t.Errorf("a Load that read from two commits: %v", err)
		}
	}
}

func TestPathsAndKeysStayData(t *testing.T) {
	for _, suffix := range []string{"` WHERE key = 'x' LIMIT 1", `] \[a\] \{key} "q" \\`, "-таблица"} {
		s := newSite(t, suffix)
		want := map[string]string{}
		for _, key := range []string{`"`, `") OR ("`, `\`, "`", "{key}", "\x00", "\xff\xfe", "\n", "'"} {
			want[key] = "four parts " + key + "\x00\xff" // So each key ends a page.
		}
		s.must(commit(s.writer(), want))
		s.want(want)
	}
}

func TestBadCalls(t *testing.T) {
	s, server := fakeSite(t, ytfake.Limits{})
	b := s.small()
	server.Inject(func(command string) ytfake.Fault {
		t.Errorf("a bad call sent %s", command)
		return ytfake.Refuse
	})
	for _, path := range []ypath.Path{"", "/", "//", "table", "//tmp/", "//tmp/t[1:2]", "//tmp/t{a}", "//tmp/t/@x", "<append=%true>//t", `//t\`} {
		if _, err := ytstate.Open(t.Context(), s.client, path); err == nil || !strings.Contains(err.Error(), "//dir/table") {
			t.Errorf("Open(%q): %v", path, err)
		}
	}
	if _, err := ytstate.Open(t.Context(), nil, s.path); err == nil {
		t.Error("Open took a nil client")
	}
	for want, changes := range map[string]map[string]string{"no Load": {"a": "b"}, "0 bytes": {"": "b"}} {
		if err := commit(b, changes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Commit: %v, want an error with %q", err, want)
		}
	}
}

func TestForeignTableIsRefusedUntouched(t *testing.T) {
	other := schema.Schema{UniqueKeys: true, Columns: []schema.Column{
		{Name: "key", Type: schema.TypeBytes, SortOrder: schema.SortAscending}, {Name: "value", Type: schema.TypeBytes},
	}}
	for want, dynamic := range map[string]bool{"another schema": true, "not a dynamic table": false} {
		s := newSite(t, "")
		_, err := s.client.CreateNode(t.Context(), s.path, yt.NodeTable,
			&yt.CreateNodeOptions{Attributes: anyRow{"dynamic": dynamic, "schema": other}})
		s.must(err)
		if _, err := ytstate.Open(t.Context(), s.client, s.path); !errors.Is(err, ytstate.ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("Open: %v, want ErrCorrupt with %q", err, want)
		}
		if dynamic {
			var got string
			s.must(s.client.GetNode(t.Context(), s.path.Attr("tablet_state"), &got, nil))
			if got != yt.TabletUnmounted {
				t.Errorf("the table is %s", got)
			}
		}
	}
}

func TestOpenMounts(t *testing.T) {
	s := newSite(t, "")
	s.must(commit(s.writer(), fill(2, "a")))
	s.must(migrate.UnmountAndWait(t.Context(), s.client, s.path))
	s.want(fill(2, "a"))
}

func TestDamageIsRefused(t *testing.T) {
	for _, c := range []struct {
		want      string
		untouched bool
		damage    func(site)
	}{
		{"version 2, newer", true, func(s site) { s.putHead("{version=2; writer=[1]}") }},
		{"head row is bad", true, func(s site) { s.putHead("{version=") }},
		{"head row is missing", true, func(s site) { s.remove(2, "", 0) }},
		{`row 0 of key "0000"`, false, func(s site) { s.remove(0, "0000", 0) }},
		{`row 1 of key "0000"`, false, func(s site) { s.remove(0, "0000", 1) }},
		{`row 2 of key "0001"`, false, func(s site) { s.remove(0, "0001", 2) }},
		{"log is missing", false, func(s site) { s.putHead("{version=1; log=L; batches=1; published=%true}") }},
		{"log is cut", false, func(s site) {
			s.putHead("{version=1; log=L; batches=1; published=%true}")
			s.put(1, "L", 0, 5, "\x00\x09\x01\x09k")
		}},
	} {
		s := newSite(t, "")
		s.must(commit(s.writer(), fill(2, "three parts")))
		c.damage(s)
		before := s.rows()
		if _, err := load(s.reader()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("a read-only Load: %v, want an error with %q", err, c.want)
		}
		_, err := load(s.small())
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ytstate.ErrCorrupt) == strings.Contains(c.want, "newer") {
			t.Errorf("Load: %v, want an error with %q", err, c.want)
		}
		if d := gocmp.Diff(before, s.rows()); c.untouched && d != "" {
			t.Errorf("%s: the table was changed:\n%s", c.want, d)
		}
	}
}

// These rows are version 1 of the layout, with a published log. Every later release must read them.
func TestVersion1StillOpens(t *testing.T) {
	s := newSite(t, "")
	s.small()
	s.put(0, "a", 0, 5, "hel")
	s.put(0, "a", 1, 5, "lo")
	s.put(0, "b", 0, 4, "gone")
	s.put(1, "L", 0, 13, "\x00\x00\x01\x00b"+"\x00\x03\x01\x03cnew")
	s.putHead("{version=1; writer=W; log=L; batches=1; published=%true}")
	s.want(map[string]string{"a": "hello", "c": "new"})
}

func TestBeyondAMillionRows(t *testing.T) {
	if os.Getenv("STREAMJOIN_YT_FULL") == "" {
		t.Skip("slow: set STREAMJOIN_YT_FULL=1")
	}
	s := newSite(t, "")
	b, err := ytstate.Open(t.Context(), s.client, s.path)
	s.must(err)
	_, err = load(b)
	s.must(err)
	records := make([]state.Record, 1_100_000)
	for i := range records {
		key := fmt.Appendf(nil, "%010d", i)
		records[i] = state.Record{Key: key, Value: bytes.Repeat(key, 10)}
	}
	s.must(b.Commit(t.Context(), records))
	s.must(b.Load(t.Context(), func(r state.Record) error {
		if len(records) == 0 || !bytes.Equal(r.Key, records[0].Key) || !bytes.Equal(r.Value, records[0].Value) {
			return fmt.Errorf("unexpected record %s", r.Key)
		}
		records = records[1:]
		return nil
	}))
	if len(records) > 0 {
		t.Errorf("%d records are missing", len(records))
	}
}
