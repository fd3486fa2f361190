package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A process is a running worker. What it has used is read from Linux's /proc.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu       sync.Mutex
	owned    []int
	progress []sample
	peaks    map[string]int // of the other numbers that it prints
	expected bool           // it has been told to end
}

// A sample is the CPU time that a worker had used when it had taken some number of records.
type sample struct {
	taken int
	cpu   time.Duration
}

// start runs a worker in the directory home. It calls fail if the worker ends unasked.
func start(ctx context.Context, fail context.CancelCauseFunc, w worker, in *input, t *topics, home string,
) (*process, error) {
	dir := ""
	if w.onDisk {
		dir = filepath.Join(home, "state")
	}
	args := append(slices.Clone(w.command[1:]), in.name, t.broker, t.group, t.inputs[0], t.inputs[1], t.outputs[0], dir)
	p := &process{cmd: exec.CommandContext(ctx, w.command[0], args...), exited: make(chan struct{}),
		peaks: map[string]int{}}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.Env = home, os.Stderr, append(os.Environ(), w.env...)
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			p.note(lines.Text())
		}
		_ = p.cmd.Wait() // the status is in ProcessState
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.expected {
			fail(fmt.Errorf("the worker ended with %v", p.cmd.ProcessState))
		}
	}()
	return p, nil
}

func (p *process) note(line string) {
	word, rest, _ := strings.Cut(line, " ")
	var numbers []int
	for _, field := range strings.Fields(rest) {
		if n, err := strconv.Atoi(field); err == nil {
			numbers = append(numbers, n)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case word == "partitions":
		p.owned = numbers
	case word == "taken" && len(numbers) == 1:
		if cpu, err := p.cpu(); err == nil {
			p.progress = append(p.progress, sample{numbers[0], cpu})
		}
	case len(numbers) == 1:
		p.peaks[word] = max(p.peaks[word], numbers[0])
	default:
		fmt.Fprintln(os.Stderr, line)
	}
}

func (p *process) partitions() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.owned
}

func (p *process) peak(word string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peaks[word]
}

// warmRate returns the events for each CPU second in the second half of the records, when a JIT has done its work.
func (p *process) warmRate() (float64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.progress) < 4 {
		return 0, errors.New("the run is too short to measure")
	}
	from, to := p.progress[len(p.progress)/2], p.progress[len(p.progress)-1]
	return float64(to.taken-from.taken) / (to.cpu - from.cpu).Seconds(), nil
}

// end sends a signal, and waits for the worker to exit.
func (p *process) end(signal os.Signal) {
	p.mu.Lock()
	p.expected = true
	p.mu.Unlock()
	_ = p.cmd.Process.Signal(signal) // it may have exited
	<-p.exited
}

// cpu returns the user and system time of all its threads.
func (p *process) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	const tick = 10 * time.Millisecond
	var user, system time.Duration
	afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	return (user + system) * tick, err
}

// peakRSS returns the most bytes that it has had resident.
func (p *process) peakRSS() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kB int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kB)
	return kB << 10, err
}
