//go:build unix

package main

// These tests run the command as a process, on the broker of package kafkatest.

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
)

const asCommand = "KAFKA_EXAMPLE_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

// A job is a group and its topics.
type job struct {
	*kafkatest.Broker
	t                                   *testing.T
	group, hits, actions, out, rejected string
}

func newJob(t *testing.T, partitions int) *job {
	t.Parallel()
	b := kafkatest.New(t)
	return &job{b, t, b.Name("group"), b.Topic("hits", partitions), b.Topic("actions", partitions), b.Topic("out", partitions), b.Topic("rejected", 1)}
}

func (j *job) hit(partition int32, id string, at int64) *kgo.Record {
	return &kgo.Record{Topic: j.hits, Partition: partition, Key: []byte(id), Value: fmt.Appendf(nil, `{"hit_id":%q,"hit_time":%d,"hit_payload":"<p>"}`, id, at)}
}

func (j *job) show(partition int32, id string, at int64) *kgo.Record {
	return &kgo.Record{Topic: j.actions, Partition: partition, Key: []byte(id), Value: fmt.Appendf(nil, `{"hit_id":%q,"hit_time":%d,"action_time":%d}`, id, at, at+1)}
}

// shown is the key and the value that a hit and its show give.
func shown(id string, at int64) string {
	return fmt.Sprintf(`%s {"hit_id":%[1]q,"hit_time":%d,"is_click":false,"show_time":%d,"click_time":0,"hit_payload":"<p>"}`, id, at, at+1)
}

func (j *job) awaitCommitted() {
	j.t.Helper()
	kafkatest.Await(j.t, "a lag of 0", func() bool { return j.Lag(j.group, j.hits, j.actions) == 0 })
}

func (j *job) wantResults(want ...string) {
	j.t.Helper()
	var got []string
	for _, r := range j.Read(j.out) {
		got = append(got, fmt.Sprintf("%s %s", r.Key, r.Value))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		j.t.Errorf("results (-want +got)\n%s", diff)
	}
}

type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string // the file that has its output
	exited chan struct{}
}

func (j *job) start(args ...string) *process {
	j.t.Helper()
	p := &process{t: j.t, log: filepath.Join(j.t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		j.t.Fatal(err)
	}
	common := []string{"-brokers", strings.Join(j.Addrs, ","), "-group", j.group, "-hits", j.hits, "-actions", j.actions, "-out", j.out, "-commit", "50ms", "-session", "3s"}
	p.cmd = exec.CommandContext(j.t.Context(), os.Args[0], append(common, args...)...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), asCommand+"=1"), log, log
	if err := p.cmd.Start(); err != nil {
		j.t.Fatal(err)
	}
	go func() {
		_, _ = p.cmd.Wait(), log.Close()
		close(p.exited)
	}()
	j.t.Cleanup(func() {
		<-p.exited
		if j.t.Failed() {
			j.t.Logf("%v wrote\n%s", args, p.output())
		}
	})
	return p
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// await waits until the output matches, and returns the match with its groups.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	kafkatest.Await(p.t, pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		return match != nil
	})
	return match
}

func (p *process) wantExit(status int, texts ...string) {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(kafkatest.Patience):
		p.t.Fatal("the process did not exit")
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("got %v, want the status %d", p.cmd.ProcessState, status)
	}
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.t.Errorf("the output lacks %q", text)
		}
	}
}

func (p *process) terminate(texts ...string) {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // wantExit reports a process that had failed already
	p.wantExit(cli.ExitOK, texts...)
}

func TestHitsOutliveTheirWorkers(t *testing.T) {
	for _, onDisk := range []bool{false, true} {
		t.Run(fmt.Sprint("onDisk=", onDisk), func(t *testing.T) {
			j := newJob(t, 2)
			dirs := [2]string{}
			if onDisk {
				dirs = [2]string{t.TempDir(), t.TempDir()}
			}
			j.Produce(j.hit(0, "a", 100), j.hit(1, "b", 100), j.hit(0, "c", 102), j.hit(1, "d", 102))
			first := j.start("-dir", dirs[0])
			j.awaitCommitted()

			second := j.start("-dir", dirs[1])
			second.await(`partitions: \[\d\]`)
			j.Produce(j.show(0, "a", 100), j.show(1, "b", 100))
			j.awaitCommitted()
			first.terminate("hits:    4 records, 4 accepted")

			second.await(`partitions: \[0 1\]`)
			j.Produce(j.show(0, "c", 102), j.show(1, "d", 102))
			j.awaitCommitted()
			_ = second.cmd.Process.Kill()
			<-second.exited

			third := j.start("-dir", dirs[1])
			j.Produce(j.hit(0, "y", 200), j.show(0, "y", 200), j.hit(1, "z", 200), j.show(1, "z", 200))
			j.awaitCommitted()
			third.terminate("results: 4 records")
			j.wantResults(shown("a", 100), shown("b", 100), shown("c", 102), shown("d", 102))
			if stores, _ := os.ReadDir(dirs[1]); onDisk && len(stores) == 0 {
				t.Error("-dir is empty")
			}
		})
	}
}

func TestABadRecordStopsTheRunUntilItHasATopic(t *testing.T) {
	j := newJob(t, 1)
	raw := func(topic, value string) *kgo.Record { return &kgo.Record{Topic: topic, Value: []byte(value)} }
	j.Produce(
		j.hit(0, "a", 100), raw(j.hits, `{"hit_id":"b"}`), raw(j.hits, `{"hit_id":`), &kgo.Record{Topic: j.hits},
		j.hit(0, "milliseconds", 1714215000000), j.hit(0, "c", 200), j.hit(0, "late", 101), j.hit(0, "z", 300),
		j.show(0, "a", 100), raw(j.actions, `{"hit_id":"a","hit_time":100,"action_time":110}`), j.show(0, "c", 200), j.show(0, "z", 300))

	j.start().wantExit(cli.ExitFailed, fmt.Sprintf("topic %q, partition 0, offset 1 does not decode: hit_time is missing", j.hits), "-rejected")

	p := j.start("-rejected", j.rejected)
	j.awaitCommitted()
	p.terminate()
	j.wantResults(shown("a", 100), shown("c", 200))
	var got []string
	for _, r := range j.Read(j.rejected) {
		h := map[string]string{}
		for _, header := range r.Headers {
			h[strings.TrimPrefix(header.Key, "streamjoin-")] = string(header.Value)
		}
		got = append(got, strings.TrimSpace(strings.Join([]string{strings.TrimPrefix(h["topic"], j.Name("")), h["offset"], h["cause"], h["error"]}, " ")))
	}
	slices.Sort(got)
	want := []string{
		"actions 1 outside", "hits 1 undecodable hit_time is missing", "hits 2 undecodable unexpected end of JSON input",
		"hits 3 undecodable the value is null", "hits 4 future", "hits 6 late",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("rejects (-want +got)\n%s", diff)
	}
}

func TestMetricsShowWhoHoldsTheWatermarkAndIdleLetsItGo(t *testing.T) {
	j := newJob(t, 1)
	j.Produce(j.hit(0, "a", 100), j.show(0, "a", 100), j.hit(0, "z", 200))
	awaitSample := func(p *process, sample string) {
		url := p.await(`metrics: (\S+)\n`)[1]
		kafkatest.Await(t, sample, func() bool {
			page, err := http.Get(url)
			if err != nil {
				t.Fatal(err)
			}
			text, _ := io.ReadAll(page.Body)
			_ = page.Body.Close()
			return strings.Contains(string(text), "\nstreamjoin_kafka_"+sample+"\n")
		})
	}
	p := j.start("-metrics", "127.0.0.1:0")
	j.awaitCommitted()
	awaitSample(p, fmt.Sprintf(`input_holds_watermark{join=%q,partition="0",topic=%q} 1`, j.group, j.actions))
	health, err := http.Get(p.await(`metrics: (\S+)/metrics`)[1] + "/health")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(health.Body)
	if _ = health.Body.Close(); health.StatusCode != http.StatusOK || !strings.HasPrefix(string(text), "working: ") {
		t.Errorf("/health gives %s: %s", health.Status, text)
	}
	j.start("-metrics", p.await(`metrics: http://(\S+)/metrics`)[1]).wantExit(cli.ExitFailed, "-metrics", "in use")
	p.terminate("results: 0 records")

	p = j.start("-metrics", "127.0.0.1:0", "-idle", "100ms")
	awaitSample(p, fmt.Sprintf(`results_total{join=%q} 1`, j.group))
	p.terminate()
	j.wantResults(shown("a", 100))
}

func TestBadTopicsAreRefusedByName(t *testing.T) {
	j := newJob(t, 1)
	missing := j.Name("missing")
	j.start("-rejected", missing).wantExit(cli.ExitFailed, fmt.Sprintf("%q does not exist", missing))
}

func TestSIGTERMWithTheBrokerGone(t *testing.T) {
	j := newJob(t, 1)
	if j.Fake == nil {
		t.Skip("other tests share the real broker")
	}
	j.Produce(j.hit(0, "a", 100))
	p := j.start()
	j.awaitCommitted()
	j.Fake.Close()
	p.terminate()
}
