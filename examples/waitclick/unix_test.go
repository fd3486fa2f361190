//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
)

func TestSymbolicLinks(t *testing.T) {
	inNewDir(t, aHit, aShow)
	must(t, os.Symlink("hits", "link"))
	must(t, os.Symlink("new", "dangling"))
	mustRefuse(t, inputs+" -out link", cli.ExitFailed, "-out link is the same file as the input")
	mustRefuse(t, inputs+" -out dangling -rejected new", cli.ExitFailed, "-rejected new is the same file as -out dangling")
	mustRun(t, inputs+" -out /dev/null -rejected /dev/null")
}

// shell runs a script in which "$0" is the command.
func shell(t *testing.T, script string) (string, error) {
	self := process(t, "")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, self.Path)
	cmd.Env = self.Env
	said, err := cmd.CombinedOutput()
	return string(said), err
}

func TestRedirections(t *testing.T) {
	inNewDir(t, aHit, aShow)
	if said, err := shell(t, `"$0" `+inputs+` >>hits`); err == nil || !strings.Contains(said, "standard output is the same file as the input") {
		t.Errorf("appending to an input: %v: %s", err, said)
	}
	// The one writer of both pipes opens them in the other order.
	_, err := shell(t, `mkfifo h a; { cat actions >a; cat hits >h; } & "$0" -hits h -actions a >out &&
		cat hits | "$0" -hits /dev/stdin -actions actions -out /dev/stdout >>out`)
	if got := read(t, "out"); err != nil || got != aResult+aResult {
		t.Errorf("pipes: %v: %s", err, got)
	}
}

func TestClosedPipeEndsQuietlyAndCommitsNothing(t *testing.T) {
	inNewDir(t, aHit, aShow)
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	var stderr strings.Builder
	cmd := process(t, inputs+" -state state")
	cmd.Stdout, cmd.Stderr = w, &stderr
	if err := cmd.Run(); err == nil || stderr.Len() > 0 {
		t.Errorf("error %v: %s", err, &stderr)
	}
	must(t, w.Close())
	if got := mustRun(t, inputs+" -state state").out; got != aResult {
		t.Errorf("next run: %q", got)
	}
}

func TestSignalWhileBlockedOnInput(t *testing.T) {
	inNewDir(t, "", aShow)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		cmd := process(t, "-hits - -actions actions")
		in, err := cmd.StdinPipe()
		must(t, err)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		fmt.Fprint(in, aHit, strings.Replace(aHit, "1000", "2000", 1))
		line, _ := bufio.NewReader(out).ReadString('\n')
		for range 1000 { // the timeout command, for one, sends its signal more than once
			_ = cmd.Process.Signal(signal) // may fail if it has ended
		}
		_, _ = io.Copy(io.Discard, out)
		if err := cmd.Wait(); line != aResult || cmd.ProcessState.ExitCode() != exitInterrupted {
			t.Errorf("%v: %v after %q", signal, err, line)
		}
	}
}

// A limit on the size of files stands in for a full disk: it too cuts a write short, at any byte.
func TestFullDisk(t *testing.T) {
	for name, args := range map[string]string{bolt: withState, pebble: withState + " -backend pebble -memory 256KB"} {
		t.Run(name, func(t *testing.T) { fillTheDisk(t, args) })
	}
}

func fillTheDisk(t *testing.T, args string) {
	want, summary := uninterrupted(t, 8000)
	for _, blocks := range []int{1, 100, len(want["out"]) / 1024} { // of 512 or 1024 bytes, by the shell
		said, err := shell(t, fmt.Sprintf(`ulimit -f %d; "$0" %s -checkpoint 1ns`, blocks, args))
		if err == nil || !strings.Contains(said, syscall.EFBIG.Error()) {
			t.Fatalf("%d blocks: %v: %s", blocks, err, said)
		}
	}
	if got := mustRun(t, args).err; !strings.HasSuffix(got, summary) {
		t.Errorf("summary\n%swant\n%s", got, summary)
	}
	sameFiles(t, want, outputs(t))
}
