//go:build unix

package boltstate_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/boltstate"
)

const childFile = "BOLTSTATE_TEST_FILE"

// child runs the calling test again in a process of its own, with childFile set.
func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childFile+"="+path, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestLockAndKill(t *testing.T) {
	const step = 500
	if path := os.Getenv(childFile); path != "" {
		b := open(t, path)
		for n := range 10_000 {
			must(t, b.Commit(t.Context(), slices.Concat(span(n*step, (n+1)*step, 0), span((n+1)*step, (n+2)*step, 100))))
			fmt.Println(n)
		}
		return
	}
	for confirmed := 1; confirmed <= 5; confirmed++ {
		path := tempFile(t)
		cmd := child(t, path)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		lines := bufio.NewScanner(out)
		for range confirmed {
			lines.Scan()
		}
		if confirmed == 1 {
			if _, err := boltstate.Open(path); !errors.Is(err, boltstate.ErrLocked) {
				t.Errorf("Open beside another process: %v, want ErrLocked", err)
			}
		}
		must(t, cmd.Process.Kill())
		_ = cmd.Wait() // It reports the kill.
		got, err := contents(path)
		must(t, err)
		n := confirmed
		for n <= 10_000 && got[string(serial(n*step))] == nil {
			n++
		}
		wantContents(t, path, span(n*step, (n+1)*step, 100))
	}
}

// A limit on the size of files stands in for a full disk.
func TestFullDisk(t *testing.T) {
	path := os.Getenv(childFile)
	if path == "" {
		path = tempFile(t)
		if out, err := child(t, path).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		wantContents(t, path, span(0, 10, 100), span(100, 5000, 100))
		return
	}
	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	full := roomy
	wantFull := func(err error) {
		t.Helper()
		if !errors.Is(err, syscall.EFBIG) {
			t.Fatalf("got error %v, want the system's", err)
		}
	}
	whileFull := func(f func()) {
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full))
		f()
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	}
	full.Cur = 10_000
	whileFull(func() {
		_, err := boltstate.Open(path)
		wantFull(err)
	})
	b := open(t, path)
	must(t, b.Commit(t.Context(), span(0, 10, 100)))
	full.Cur = 100_000
	whileFull(func() { wantFull(b.Commit(t.Context(), span(5, 5000, 90))) }) // The file cannot grow.
	must(t, b.Commit(t.Context(), span(100, 5000, 100)))
	whileFull(func() { wantFull(b.Commit(t.Context(), span(5, 3000, 90))) }) // A write fails.
	must(t, b.Commit(t.Context(), span(100, 3000, 100)))
}

func TestFileLostWhileOpen(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"cut":      func(path string) error { return os.Truncate(path, 0) },
		"removed":  os.Remove,
		"replaced": func(path string) error { return os.Rename(sampleFile(t), path) },
	} {
		path := sampleFile(t)
		b := open(t, path)
		must(t, lose(path))
		if b.Load(t.Context(), func(state.Record) error { return nil }) == nil || b.Commit(t.Context(), manifest) == nil {
			t.Errorf("the backend works on with its file %s", name)
		}
	}
}
