package ytstate_test

import (
	"errors"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"go.ytsaurus.tech/yt/go/migrate"

	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/ytstate"
)

func TestReaderSeesOneCommitOfABusyWriter(t *testing.T) {
	s := newSite(t, "")
	writer, want := s.writer(), fill(6, "three parts")
	s.must(commit(writer, want))
	got := map[string]string{}
	s.must(s.reader().Load(t.Context(), func(r state.Record) error {
		got[string(r.Key)] = string(r.Value)
		return commit(writer, fill(8, string(r.Key)))
	}))
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReaderChangesNothing(t *testing.T) {
	s, server := fakeSite(t, ytfake.Limits{})
	if _, err := ytstate.OpenReadOnly(t.Context(), s.client, s.path); !errors.Is(err, fs.ErrNotExist) || server.Calls("create") > 0 {
		t.Errorf("a missing table: %v", err)
	}
	s.small()
	if got, err := load(s.reader()); len(got) > 0 || err != nil || len(s.rows()) > 0 {
		t.Errorf("a new table gave %q and error %v", got, err)
	}
	s.must(commit(s.writer(), before))

	s.must(migrate.UnmountAndWait(t.Context(), s.client, s.path))
	if _, err := ytstate.OpenReadOnly(t.Context(), s.client, s.path); err == nil || !strings.Contains(err.Error(), "until you mount it") {
		t.Errorf("an unmounted table: %v", err)
	}
	s.must(migrate.MountAndWait(t.Context(), s.client, s.path))
	s.must(migrate.FreezeAndWait(t.Context(), s.client, s.path))
	if _, err := ytstate.Open(t.Context(), s.client, s.path); err == nil || !strings.Contains(err.Error(), "unfreeze it") {
		t.Errorf("Open of a frozen table: %v", err)
	}

	server.Inject(func(command string) ytfake.Fault {
		if !strings.Contains("exists get generate_timestamp lookup_rows select_rows", command) {
			t.Errorf("the reader sent %s", command)
		}
		return ytfake.None
	})
	reader := s.reader()
	if got, err := load(reader); !maps.Equal(got, before) || err != nil {
		t.Errorf("a frozen table gave %q and error %v", got, err)
	}
	if err := commit(reader, changes); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("Commit: %v", err)
	}
}
