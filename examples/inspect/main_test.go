package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/state/ytstate"
	"github.com/streamjoin/streamjoin/window"
)

const hostile = "x\x1b[2J\n\u009b\u202e"

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// fill commits a join with a hot key, which has pages, and two small ones.
func fill(backend state.Backend) {
	ctx := context.Background()
	j := join.Must(join.New(window.Tumbling{Size: 1000}, join.Anti[string](func(_ join.At[string], l string) string { return l }), nil))
	r := join.NewRunner(j, func(context.Context, join.At[string], string) error { return nil })
	c := must(join.Restore(ctx, backend, new(map[string]int), join.Named("orders", r)))
	for i := range 100 {
		must(r.Left(ctx, "hot", window.Time(i), "row"))
	}
	must(r.Left(ctx, "cold", 5, "a"))
	must(r.Right(ctx, "cold", 7, hostile))
	must(r.Left(ctx, hostile, 1, "b"))
	check(r.AdvanceSide(ctx, window.Left, window.Unix(1)))
	check(c.Commit(ctx, map[string]int{"offset": 103}))
}

func command(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := run(t.Context(), args, &stdout, &stderr); code != wantCode {
		t.Fatalf("%q exits with %d, want %d:\n%s%s", args, code, wantCode, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in\n%s", part, got)
		}
	}
	if strings.ContainsAny(got, "\x1b\u009b\u202e") {
		t.Errorf("stored text has reached the terminal as it is: %q", got)
	}
}

func filesOf(dir string) map[string]string {
	files := map[string]string{}
	check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[path] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}

func TestEachBackendIsShownAndLeftAsItWas(t *testing.T) {
	dir := t.TempDir()
	file, directory := filepath.Join(dir, "state.db"), filepath.Join(dir, "state")
	bolt, pebble := must(boltstate.Open(file)), must(pebblestate.Open(directory, nil))
	fill(bolt)
	fill(pebble)
	check(bolt.Close())
	check(pebble.Close())
	server := ytfake.Start(ytfake.Limits{})
	defer server.Close()
	client := server.NewClient(server.Addr(), false)
	defer client.Stop()
	fill(must(ytstate.Open(t.Context(), client, "//state")))

	before := filesOf(dir)
	for _, where := range [][]string{{file}, {directory}, {"-proxy", server.Addr(), "//state"}} {
		contains(t, command(t, 0, where...), `position: {"offset":103}`, `join "orders": anti under window.Tumbling{Size:1µs Offset:0s}`,
			"left 1970-01-01T00:00:01Z, right Min", "3 keys, 103 rows", `100  "hot"`, `"x\u001b[2J\n\u009b\u202e"`, "every record is sound")
		contains(t, command(t, 0, append([]string{"-key", "cold"}, where...)...),
			`left at 1970-01-01T00:00:00.000000005Z in [1970-01-01T00:00:00Z, 1970-01-01T00:00:00.000001Z): "a"`, "right at")

		var got report
		check(json.Unmarshal([]byte(command(t, 0, append([]string{"-json", "-top", "1", "-key", `"cold"`}, where...)...)), &got))
		if j := got.Joins[0]; len(j.Largest) != 1 || j.Largest[0].Key != "hot" || j.Found[0].Holds[1].Value != hostile {
			t.Errorf("the JSON has %+v", j)
		}
	}
	if !cmp.Equal(before, filesOf(dir)) {
		t.Error("the files have changed")
	}
}

func asFile(t *testing.T, b *memback.Backend) string {
	path := filepath.Join(t.TempDir(), "state.db")
	file := must(boltstate.Open(path))
	check(state.Copy(t.Context(), file, b))
	check(file.Close())
	return path
}

func TestEachDamagedOrMissingRecordIsNamed(t *testing.T) {
	disk := memback.NewDisk(1 << 20)
	fill(disk)
	for key, value := range disk.Data {
		disk.Data[key] = append([]byte{value[0] ^ 1}, value[1:]...)
		contains(t, command(t, 1, asFile(t, &disk.Backend)), "corrupt")
		delete(disk.Data, key)
		contains(t, command(t, 1, asFile(t, &disk.Backend)), "inspect: ")
		disk.Data[key] = value
	}
}

func TestEveryCheckpointOfVersion1IsSound(t *testing.T) {
	paths := must(filepath.Glob("../../join/testdata/v1/*.txt"))
	for _, path := range paths {
		b := &memback.Backend{Data: map[string][]byte{}}
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			b.Data[string(must(hex.DecodeString(key)))] = must(hex.DecodeString(value))
		}
		contains(t, command(t, 0, asFile(t, b)), "format version 1", "every record is sound")
	}
	if len(paths) == 0 {
		t.Error("found no checkpoint")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	dir := t.TempDir()
	contains(t, command(t, 2), "give one path")
	contains(t, command(t, 2, "-top", "-1", dir), "-top is -1")
	contains(t, command(t, 1, filepath.Join(dir, "none")), "none")
	contains(t, command(t, 1, asFile(t, new(memback.Backend))), "nothing has been committed")
	if files := filesOf(dir); len(files) > 0 {
		t.Errorf("it has made %v", files)
	}
}

func TestAStateDirectoryOfWaitclickIsEntered(t *testing.T) {
	onBolt, onPebble := t.TempDir(), t.TempDir()
	bolt, pebble := must(boltstate.Open(filepath.Join(onBolt, "checkpoint.db"))), must(pebblestate.Open(filepath.Join(onPebble, "pebble"), nil))
	fill(bolt)
	fill(pebble)
	check(bolt.Close())
	check(pebble.Close())
	for _, dir := range []string{onBolt, onPebble} {
		contains(t, command(t, 0, dir), "3 keys, 103 rows")
	}
}

func TestLooseRowsAreShownWithTheirKeys(t *testing.T) {
	disk := memback.NewDisk(1)
	fill(disk)
	save := func() string {
		path := filepath.Join(t.TempDir(), "state.db")
		file := must(boltstate.Open(path))
		check(state.Copy(t.Context(), file, &disk.Backend))
		check(file.Close())
		return path
	}
	contains(t, command(t, 0, save()), "3 keys, 103 rows", `100  "hot"`, "every record is sound")
	for key := range disk.Data {
		if commit.PrefixLen([]byte(key)) < len(key) {
			delete(disk.Data, key)
			break
		}
	}
	contains(t, command(t, 1, save()), "loose rows that are sound")
}
