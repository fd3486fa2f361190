package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/state/boltstate"
)

const (
	withState  = toFiles + " -state state"
	withPebble = withState + " -backend pebble -memory 2KB" // a cache of a few keys, of the thousand that are open
)

// uninterrupted writes logs, and returns the outputs and the summary of a run without checkpoints.
func uninterrupted(t *testing.T, hitCount int) (map[string]string, string) {
	randomLogs(2, hitCount).write(t)
	summary := mustRun(t, toFiles).err
	defer remove(t, "out", "rejected")
	return outputs(t), summary
}

func mustResume(t *testing.T, args string, want map[string]string, summary string) {
	t.Helper()
	if got := mustRun(t, args).err; !strings.HasPrefix(got, "Resuming after") || !strings.HasSuffix(got, summary) {
		t.Errorf("got\n%swant it to resume, and end with\n%s", got, summary)
	}
	sameFiles(t, want, outputs(t))
}

// failAtEnd leaves a job that has committed some of its rows, and has written more.
func failAtEnd(t *testing.T, args string) {
	good := read(t, "actions")
	write(t, "actions", good+"{")
	if got := command(t, args+" -checkpoint 1ns"); !strings.Contains(got.err, "unexpected end") {
		t.Fatalf("%+v", got)
	}
	write(t, "actions", good)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestInterruptCommits(t *testing.T) {
	want, summary := uninterrupted(t, 4000)
	// With this interval only the interrupt commits, so a stream too gets each row once.
	args := inputs + " -rejected rejected -state state -checkpoint 1h"
	var out, stderr strings.Builder
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := run(ctx, strings.Fields(args), stdio{err: &stderr, out: writerFunc(func(b []byte) (int, error) {
		interrupt()
		return out.Write(b)
	})})
	if status != exitInterrupted || out.Len() >= len(want["out"]) {
		t.Fatalf("status %d after %d bytes: %s", status, out.Len(), &stderr)
	}
	got := mustRun(t, args)
	sameFiles(t, want, map[string]string{"out": out.String() + got.out, "rejected": read(t, "rejected")})
	if !strings.HasSuffix(got.err, summary) {
		t.Errorf("summary\n%swant\n%s", got.err, summary)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	want, summary := uninterrupted(t, 4000)
	failAtEnd(t, withState)
	refuseChanged := func(name string, change func(string) string, message string) {
		t.Helper()
		old := read(t, name)
		write(t, name, change(old))
		mustRefuse(t, withState, cli.ExitFailed, message)
		write(t, name, old)
	}
	edit := func(s string) string { return strings.Replace(s, `"h`, `"H`, 1) }
	shorten := func(s string) string { return s[:10] }
	grow := func(s string) string { return s + aShow }
	for name, kind := range map[string]string{"hits": "input", "actions": "input", "out": "output", "rejected": "output"} {
		message := fmt.Sprintf("-%s: %[1]s is not the %s that was checkpointed: it ", name, kind)
		refuseChanged(name, edit, message+"differs")
		refuseChanged(name, shorten, message+"is shorter")
	}
	for args, message := range map[string]string{
		withState + " -wait 11s":                 "-wait is 11s, but the job was started with 10s",
		withState + " -delay 0s":                 "-delay is 0s, but the job was started with 10s",
		withState + " -out new":                  "new is not the output that was checkpointed: it does not exist",
		withState + " -out -":                    "-out: the rows so far went to",
		withState + " -out state/checkpoint.db":  "is the same file as the checkpoint",
		withState + " -hits state/checkpoint.db": "is the same file as the input",
		inputs + " -out out -state state":        "-rejected: the rows so far went to",
	} {
		mustRefuse(t, args, cli.ExitFailed, message)
	}
	held, err := boltstate.Open("state/checkpoint.db")
	must(t, err)
	if got := command(t, withState); got.status != cli.ExitFailed || !strings.Contains(got.err, boltstate.ErrLocked.Error()) {
		t.Errorf("second process: %+v", got)
	}
	must(t, held.Close())

	write(t, "out", read(t, "out")+`{"half a row`)
	mustResume(t, withState, want, summary)

	finished := allFiles(t)
	if got := mustRun(t, withState).err; got != "This job has already finished.\n"+summary {
		t.Errorf("run again: %s", got)
	}
	sameFiles(t, finished, allFiles(t))
	for _, name := range []string{"hits", "actions", "out", "rejected"} {
		refuseChanged(name, grow, "it has grown")
	}
}

func TestOutputsNamedOnlyOnResuming(t *testing.T) {
	inNewDir(t, aHit, aShow)
	mustRun(t, inputs+" -state state")
	mustRefuse(t, withState, cli.ExitFailed, "-out: out would lack the rows so far")

	// Nothing has been rejected, so no bytes tell a stranger's file from the job's own.
	var hits strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&hits, `{"hit_id":"a","hit_time":%d}`+"\n", i)
	}
	inNewDir(t, hits.String(), strings.Replace(aShow, "1000", "30000", 1)+strings.NewReplacer("1000", "30000", "1002", "30000").Replace(aShow))
	failAtEnd(t, withState)
	write(t, "notes", "not the job's")
	mustRefuse(t, withState+" -rejected notes", cli.ExitFailed, "it is not empty")
}

func TestJobCanMoveAndItsUnreadInputGrow(t *testing.T) {
	want, summary := uninterrupted(t, 4000)
	whole := read(t, "actions")
	write(t, "actions", whole[:strings.LastIndex(whole[:len(whole)*3/4], "\n")+1])
	failAtEnd(t, withState)
	write(t, "actions", whole)
	moved := t.TempDir()
	must(t, os.CopyFS(moved, os.DirFS(".")))
	t.Chdir(moved)
	mustResume(t, withState, want, summary)
}

func TestStateInPebble(t *testing.T) {
	want, summary := uninterrupted(t, 2000)
	failAtEnd(t, withPebble)
	for args, message := range map[string]string{
		withState: "-backend is bolt, but the job was started with -backend pebble",
		withPebble + " -out state/pebble/results": "is inside the checkpoint",
	} {
		if got := command(t, args); got.status != cli.ExitFailed || !strings.Contains(got.err, message) {
			t.Errorf("%s: %+v, want %q", args, got, message)
		}
	}
	mustResume(t, withPebble+" -memory 1.5MiB", want, summary)

	remove(t, "state")
	mustRun(t, withState)
	mustRefuse(t, withPebble, cli.ExitFailed, "the job was started with -backend bolt")
}

// Each directory in testdata/state has what a release left when a cut row stopped it halfway through the inputs
// beside it. They test what those releases counted in a position: hits has a byte order mark and CRLF, and actions is
// YSON under a name that does not say so.
func TestStateOfAReleaseResumes(t *testing.T) {
	golden, err := filepath.Abs("testdata/state")
	must(t, err)
	for dir, flags := range map[string]string{"438d338": "", "c606216": "", "c606216-pebble": " -backend pebble"} {
		t.Run(dir, func(t *testing.T) {
			inNewDir(t, read(t, filepath.Join(golden, "hits")), read(t, filepath.Join(golden, "actions")))
			write(t, "hits.jsonl", read(t, "hits"))
			summary := mustRun(t, toFiles+" -format yson -hits hits.jsonl").err
			want := outputs(t)
			want["rejected"] = strings.ReplaceAll(want["rejected"], "hits.jsonl", "hits")
			remove(t, "out", "rejected")
			must(t, os.CopyFS(".", os.DirFS(filepath.Join(golden, dir))))
			mustResume(t, withState+flags, want, summary)
		})
	}
}
