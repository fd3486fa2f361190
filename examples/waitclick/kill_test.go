package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Set WAITCLICK_KILLS to kill the jobs of each backend at least that many times.
func TestKilledAtRandom(t *testing.T) {
	asked, err := strconv.Atoi(cmp.Or(os.Getenv("WAITCLICK_KILLS"), "0"))
	must(t, err)
	t.Run(bolt, func(t *testing.T) {
		killJobs(t, withState, 2000, max(asked, sized(50, 10)), sized(5, 1))
	})
	t.Run(pebble, func(t *testing.T) {
		hitCount := 400
		if asked > 0 {
			hitCount = 5000
		}
		killJobs(t, withPebble, hitCount, max(asked, 10), 1)
	})
}

// killJobs runs the same job again and again, until there were enough kills and enough places to resume at.
// One job may not do, because on a busy machine it can slip through between two kills.
func killJobs(t *testing.T, args string, hitCount, wantKills, wantPlaces int) {
	want, summary := uninterrupted(t, hitCount)
	kills, places := 0, 0
	for job := 1; job <= max(10, wantKills); job++ {
		k, p := killUntilDone(t, args)
		kills, places = kills+k, places+p
		t.Logf("after job %d: %d kills, resumed at %d places", job, kills, places)
		sameFiles(t, want, outputs(t))
		if got := mustRun(t, args).err; !strings.HasSuffix(got, summary) {
			t.Errorf("summary\n%swant\n%s", got, summary)
		}
		if t.Failed() || kills >= wantKills && places >= wantPlaces {
			return
		}
		remove(t, "out", "rejected", "state")
	}
	t.Error("the jobs were not killed often enough")
}

// killUntilDone starts and kills processes until one finishes the job. It steers their random lifetimes
// so that, on any machine, about one in four commits something.
func killUntilDone(t *testing.T, args string) (kills, places int) {
	done, life := 0, float64(time.Millisecond)
	for ; ; kills++ {
		cmd := process(t, args+" -checkpoint 1ns")
		pipe, err := cmd.StderrPipe()
		must(t, err)
		must(t, cmd.Start())
		stderr := bufio.NewReader(pipe)
		if done > 0 && kills%5 != 0 { // Wait until it has resumed. The others die while they start.
			_, _ = stderr.Peek(1)
		}
		time.Sleep(time.Duration(rand.Float64() * life))
		_ = cmd.Process.Kill() // It fails if the process has ended.
		said, _ := io.ReadAll(stderr)
		if err := cmd.Wait(); err == nil {
			return kills, places
		}
		if strings.Contains(string(said), "waitclick:") || strings.Contains(string(said), "goroutine ") {
			t.Fatalf("after %d kills: %s", kills, said)
		}
		if strings.Contains(string(said), "results:") {
			return kills, places
		}
		before := done
		_, _ = fmt.Sscanf(string(said), "Resuming after %d", &done) // It leaves done alone if there is no such line.
		if done > before {
			places, life = places+1, life/2
		} else {
			life *= 1.25
		}
	}
}
