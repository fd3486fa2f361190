package ytfake_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"go.ytsaurus.tech/yt/go/migrate"
	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/ypath"
	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yterrors"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
)

const table = "//tmp/t"

type row struct {
	K int64  `yson:"k"`
	V string `yson:"v"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, limits ytfake.Limits) *ytfake.Server {
	s := ytfake.Start(limits)
	t.Cleanup(s.Close)
	_, err := s.Client.CreateNode(t.Context(), ypath.Path(table), yt.NodeTable, &yt.CreateNodeOptions{Attributes: map[string]any{
		"dynamic": true,
		"schema": schema.Schema{UniqueKeys: true, Columns: []schema.Column{
			{Name: "k", Type: schema.TypeInt64, SortOrder: schema.SortAscending}, {Name: "v", Type: schema.TypeBytes},
		}},
	}})
	must(t, err)
	must(t, migrate.MountAndWait(t.Context(), s.Client, table))
	return s
}

func begin(t *testing.T, s *ytfake.Server, rows ...any) yt.TabletTx {
	tx, err := s.Client.BeginTabletTx(t.Context(), nil)
	must(t, err)
	must(t, tx.InsertRows(t.Context(), table, rows, nil))
	return tx
}

func count(t *testing.T, c yt.TabletClient) (n int, err error) {
	r, err := c.SelectRows(t.Context(), "* FROM `"+table+"`", nil)
	if err != nil {
		return 0, err
	}
	for r.Next() {
		n++
	}
	return n, errors.Join(r.Err(), r.Close())
}

func wantCode(t *testing.T, err error, code yterrors.ErrorCode) {
	t.Helper()
	if !yterrors.ContainsErrorCode(err, code) {
		t.Errorf("got error %v, want code %d", err, code)
	}
}

func TestSnapshotsAndConflicts(t *testing.T) {
	s := start(t, ytfake.Limits{})
	first, second, apart := begin(t, s, row{K: 1}), begin(t, s, row{K: 1}), begin(t, s, row{K: 2})
	must(t, first.Commit())
	if n, err := count(t, second); n != 0 || err != nil {
		t.Errorf("a transaction saw %d rows from after its start, with error %v", n, err)
	}
	wantCode(t, second.Commit(), 1700)
	must(t, apart.Commit())
}

func TestLimits(t *testing.T) {
	s := start(t, ytfake.Limits{TxRows: 2, ValueBytes: 3, SelectRows: 2})
	wantCode(t, begin(t, s, row{K: 1}, row{K: 2}, row{K: 3}).Commit(), 1717)
	must(t, begin(t, s, row{1, "abc"}, row{K: 2}).Commit())
	wantCode(t, s.Client.InsertRows(t.Context(), table, []any{row{3, "abcd"}}, nil), 1)
	must(t, begin(t, s, row{K: 3}).Commit())
	_, err := count(t, s.Client)
	wantCode(t, err, 1709)
	wantCode(t, begin(t, start(t, ytfake.Limits{TxDuration: -time.Second})).Commit(), 1)
}

func TestFaults(t *testing.T) {
	for fault, want := range map[ytfake.Fault][2]int{ytfake.Refuse: {0, 0}, ytfake.LoseReply: {2, 2}, ytfake.Delay: {0, 2}} {
		s := start(t, ytfake.Limits{})
		s.FailNext("commit_transaction", fault)
		wantCode(t, begin(t, s, row{K: 1}, row{K: 2}).Commit(), 1)
		for _, rows := range want {
			if n, err := count(t, s.Client); n != rows || err != nil {
				t.Errorf("fault %d: %d rows and error %v, want %d", fault, n, err, rows)
			}
			s.Land()
		}
	}
	s := start(t, ytfake.Limits{})
	must(t, begin(t, s, row{K: 1}, row{K: 2}).Commit())
	s.FailNext("select_rows", ytfake.Trailer)
	if n, err := count(t, s.Client); n != 1 || err == nil || !strings.Contains(err.Error(), "injected") {
		t.Errorf("an error in a trailer: %d rows and error %v", n, err)
	}
}

func TestEnvironmentIsIgnored(t *testing.T) {
	other := start(t, ytfake.Limits{})
	other.Inject(func(command string) ytfake.Fault {
		t.Errorf("%s went to the proxy in the environment", command)
		return ytfake.Refuse
	})
	t.Setenv("YT_PROXY", other.Addr())
	t.Setenv("YT_TOKEN", "another")
	start(t, ytfake.Limits{})
}
