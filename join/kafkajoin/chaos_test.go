//go:build unix

package kafkajoin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/testutil/kafkatest"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of TestChaos")
	chaosRounds = flag.Int("chaos.rounds", 1, "how often TestChaos does each kind of harm")
)

const (
	chaosPartitions = 4
	chaosWindow     = 40 // seconds on either side of an event
	chaosDisorder   = 5
	chaosSession    = 1500 * time.Millisecond
	processVariable = "KAFKAJOIN_TEST_WORKER"
)

// TestChaos kills, freezes, adds and removes worker processes while records flow. The committed results and
// rejects must be exactly those of nested loops over the records. It runs a pipeline of three joins with two outputs,
// on topics of 6, 4, 2 and 1 partitions whose keys lie anywhere, and one join whose producers place the keys.
func TestChaos(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"memory", "disk", "partitioned"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, chaosPartitions)
			r.config.Partitioned = name == "partitioned"
			c := newChaos(r, name != "memory", chaosSession)
			for range *chaosRounds {
				harms := []func(){c.kill, c.kill, c.freeze, c.stutter, c.add, c.remove}
				c.rand.Shuffle(len(harms), func(i, j int) { harms[i], harms[j] = harms[j], harms[i] })
				for _, harm := range harms {
					harm()
					c.flow(time.Duration(c.rand.IntN(600)) * time.Millisecond)
				}
			}
			c.finish()
		})
	}
}

// This test is not parallel, so no other is running when it restarts the broker.
func TestTheBrokerIsKilled(t *testing.T) {
	r := newSerialRig(t, chaosPartitions)
	r.NeedRestart()
	r.config.Partitioned = false
	c := newChaos(r, true, chaosSession)
	c.flow(300 * time.Millisecond)
	r.Script("restart")
	c.flow(time.Second)
	c.skipIfATransactionHangs()
	c.finish()
}

// skipIfATransactionHangs skips the test if a partition keeps a transaction open that its coordinator has ended.
// A lone broker that was killed can come back so, and then no reader of committed records gets past that offset.
func (c *chaos) skipIfATransactionHangs() {
	type open struct {
		topic                 string
		partition             int32
		producer, firstOffset int64
	}
	since := map[open]time.Time{}
	kafkatest.Await(c.t, "the transactions from before the kill to end", func() bool {
		all, err1 := c.Admin.DescribeProducers(c.t.Context(), nil)
		ongoing, err2 := c.Admin.ListTransactions(c.t.Context(), nil,
			[]string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"})
		if err1 != nil || err2 != nil {
			return false
		}
		known, none := map[int64]bool{}, true
		ongoing.Each(func(txn kadm.ListedTransaction) { known[txn.ProducerID] = true })
		all.EachProducer(func(p kadm.DescribedProducer) {
			o := open{p.Topic, p.Partition, p.ProducerID, p.CurrentTxnStartOffset}
			switch {
			case o.firstOffset < 0 || known[o.producer] || !strings.HasPrefix(o.topic, c.config.Group):
				delete(since, o)
				return
			case since[o].IsZero():
				since[o] = time.Now()
			case time.Since(since[o]) > 15*time.Second:
				c.t.Skipf("the broker has left a hanging transaction: %+v", o)
			}
			none = false
		})
		// An open transaction may yet turn out to hang, when its coordinator ends it.
		return none && len(ongoing) == 0
	})
}

// TestEachOfThreeBrokersIsKilled kills the brokers in turn while records flow, with the workers' default session and
// commit interval, and brings each back. Every partition must commit while one is dead. To run it:
//
//	KAFKA_NODES=3 .ci/kafka run go test -v -count=1 -run ThreeBrokers ./join/kafkajoin
func TestEachOfThreeBrokersIsKilled(t *testing.T) {
	r := newSerialRig(t, chaosPartitions)
	if r.NeedRestart(); len(r.Addrs) < 3 {
		t.Skip("this needs three brokers: set KAFKA_NODES=3")
	}
	r.config.Partitioned = false
	c := newChaos(r, true, 0)
	for node := range len(r.Addrs) {
		kafkatest.Await(t, "every replica to be in sync", func() bool {
			c.flow(100 * time.Millisecond)
			m, err := r.Admin.Metadata(t.Context())
			inSync := err == nil
			m.Topics.EachPartition(func(p kadm.PartitionDetail) { inSync = inSync && len(p.ISR) == len(p.Replicas) })
			return inSync
		})
		c.flowUntilCommitted()
		r.Script("kill", fmt.Sprint(node+1))
		killed := time.Now()
		kafkatest.Await(t, "the elections", func() bool {
			c.flow(100 * time.Millisecond)
			m, err := r.Admin.Metadata(t.Context())
			elected := err == nil
			m.Topics.EachPartition(func(p kadm.PartitionDetail) { elected = elected && p.Leader > 0 && int(p.Leader) != node+1 })
			return elected
		})
		t.Logf("every partition had a live leader after %v", time.Since(killed))
		c.flowUntilCommitted()
		t.Logf("every partition had committed new records %v after broker %d was killed", time.Since(killed), node+1)
		r.Script("restart", fmt.Sprint(node+1))
	}
	c.finish()
}

// A chaos is a rig with worker processes, and the records that it has sent.
type chaos struct {
	*rig
	rand    *rand.Rand // draws the harms
	data    *rand.Rand // draws the records, however many there is time for
	session time.Duration
	dir     string
	workers [4]*process // each has its own directory, which its successor inherits

	names, rates, priced string // the topics of the later joins
	partitions           map[string]int32
	rateTimes            []int64
	mayBeLate            bool // every task has a watermark

	now     int64
	sent    int
	events  map[string][2][]chaosEvent // the sound ones, by key and side
	rejects []string
}

type chaosEvent struct {
	time int64
	name string
}

// newChaos starts two workers. With a session of 0 they keep to the default settings.
func newChaos(r *rig, dir bool, session time.Duration) *chaos {
	r.t.Logf("-chaos.seed=%d", *chaosSeed)
	c := &chaos{
		rig: r, rand: rand.New(rand.NewPCG(*chaosSeed, 1)), data: rand.New(rand.NewPCG(*chaosSeed, 2)),
		session: session, now: 1000, events: map[string][2][]chaosEvent{},
	}
	if dir {
		c.dir = r.t.TempDir()
	}
	c.partitions = map[string]int32{r.left: chaosPartitions, r.right: chaosPartitions}
	if !r.config.Partitioned {
		r.left, c.names, c.rates, c.priced = r.Topic("six", 6), r.Topic("names", 2), r.Topic("rates", 1), r.Topic("priced", 3)
		c.partitions = map[string]int32{r.left: 6, r.right: chaosPartitions, c.rates: 1}
		r.scatter(c.names, numbered("%[1]d 0 n%[1]d", 8)...)
	}
	c.tickAll(c.now-chaosDisorder, slices.Collect(maps.Keys(c.partitions))...)
	c.flow(100 * time.Millisecond) // a backlog
	c.add()
	c.add()
	for range 3 {
		c.flowUntilCommitted()
	}
	c.mayBeLate = true
	return c
}

// burst sends a few records, of which some must be rejected.
func (c *chaos) burst() {
	var records []*kgo.Record
	for range 30 {
		c.sent++
		c.now += int64(c.data.IntN(4) / 3)
		side, key := c.data.IntN(2), int(c.now/4)+c.data.IntN(60)
		if c.data.IntN(50) == 0 {
			key = 0 // it is never without state
		}
		e := chaosEvent{c.now - c.data.Int64N(chaosDisorder+1), fmt.Sprint("lr"[side:side+1], c.sent)}
		value := func(t int64) string { return fmt.Sprintf("k%d %d %s", key, t, e.name) }
		text := value(e.time)
		switch fate := c.data.IntN(60); {
		case fate == 0:
			text = "junk" + e.name
			c.rejects = append(c.rejects, "undecodable: "+text)
		case fate == 1 && c.mayBeLate:
			text = value(1)
			c.rejects = append(c.rejects, "late: "+text)
		case fate == 2:
			text = value(9_000_000_000)
			c.rejects = append(c.rejects, "future: "+text)
		default:
			sides := c.events[fmt.Sprint(key)]
			sides[side] = append(sides[side], e)
			c.events[fmt.Sprint(key)] = sides
		}
		record := &kgo.Record{Topic: [2]string{c.left, c.right}[side], Partition: int32(key % chaosPartitions), Value: []byte(text)}
		if !c.config.Partitioned {
			record.Partition = c.data.Int32N(c.partitions[record.Topic])
		}
		records = append(records, record)
	}
	if c.rates != "" && (len(c.rateTimes) == 0 || c.rateTimes[len(c.rateTimes)-1] < c.now) {
		c.rateTimes = append(c.rateTimes, c.now)
		records = append(records, &kgo.Record{Topic: c.rates, Value: fmt.Appendf(nil, "even %d x%[1]d", c.now)})
	}
	c.Produce(records...)
	time.Sleep(25 * time.Millisecond)
}

func (c *chaos) flow(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		c.burst()
	}
}

// flowUntilCommitted goes on until every partition has committed records that were sent after it was called.
func (c *chaos) flowUntilCommitted() {
	c.t.Helper()
	var ends kadm.ListedOffsets
	kafkatest.Await(c.t, "the end offsets", func() bool {
		var err error
		ends, err = c.Admin.ListEndOffsets(c.t.Context(), c.left)
		return err == nil && ends.Error() == nil && len(ends[c.left]) == int(c.partitions[c.left])
	})
	kafkatest.Await(c.t, "every partition to commit", func() bool {
		c.flow(100 * time.Millisecond)
		c.checkAlive()
		committed, _ := c.Admin.FetchOffsets(c.t.Context(), c.config.Group)
		for p, end := range ends[c.left] {
			if committed[c.left][p].At <= end.Offset {
				return false
			}
		}
		return true
	})
}

// The later joins of the pipeline give each pair a name by its last digit, and then a rate by the evenness of its length.
func nameKey(pair string) string  { return pair[len(pair)-1:] }
func rateKey(named string) string { return []string{"even", "odd"}[len(named)%2] }

func (c *chaos) price(pair string, at int64) string {
	named, rate := pair+" -", "-"
	if nameKey(pair) < "8" {
		named = pair + " n" + nameKey(pair)
	}
	for _, t := range c.rateTimes {
		if rateKey(named) == "even" && at-chaosWindow <= t && t <= at {
			rate = fmt.Sprint("x", t)
		}
	}
	return named + " " + rate
}

func (c *chaos) batchJoin() (results, priced []string) {
	for _, sides := range c.events {
		matched := map[string]bool{}
		for _, l := range sides[0] {
			for _, r := range sides[1] {
				if max(l.time-r.time, r.time-l.time) <= chaosWindow {
					results = append(results, l.name+" "+r.name)
					priced = append(priced, c.price(l.name+" "+r.name, max(l.time, r.time)))
					matched[l.name], matched[r.name] = true, true
				}
			}
		}
		for _, e := range slices.Concat(sides[0], sides[1]) {
			if !matched[e.name] {
				results = append(results, e.name)
			}
		}
	}
	return results, priced
}

func (c *chaos) finish() {
	topics := slices.Collect(maps.Keys(c.partitions))
	c.tickAll(c.now+1000, topics...)
	want, priced := c.batchJoin()
	if !c.config.Partitioned {
		topics = append(topics, c.config.Group+"-forwarded")
	}
	report := time.Now().Add(20 * time.Second)
	kafkatest.Await(c.t, "all results, and a lag of 0", func() bool {
		c.checkAlive()
		if time.Now().After(report) {
			report = report.Add(20 * time.Second)
			for _, topic := range topics {
				c.t.Logf("%s has a lag of %d", topic, c.Lag(c.config.Group, topic))
			}
			c.t.Logf("%d of %d results have come, and %d rejects", len(c.Read(c.out)), len(want), len(c.Read(c.config.Rejects)))
			if c.priced != "" {
				c.t.Logf("%d of the pipeline's %d have come", len(c.Read(c.priced)), len(priced))
			}
		}
		return c.Lag(c.config.Group, topics...) == 0 && len(c.Read(c.out)) >= len(want) &&
			(c.priced == "" || len(c.Read(c.priced)) >= len(priced))
	})
	for len(c.alive()) > 0 {
		c.terminate(c.alive()[0])
	}
	c.t.Logf("%d records, %d results, %d rejects", c.sent, len(want), len(c.rejects))
	c.wantResults(want...)
	c.wantRejects(c.rejects...)
	if c.priced != "" {
		c.out = c.priced
		c.wantResults(priced...)
	}
}

func (c *chaos) alive() (slots []int) {
	for i, p := range c.workers {
		if p != nil {
			slots = append(slots, i)
		}
	}
	return slots
}

func (c *chaos) checkAlive() {
	for _, i := range c.alive() {
		select {
		case <-c.workers[i].done:
			c.t.Fatalf("worker %d ended by itself:\n%s", i, &c.workers[i].stderr)
		default:
		}
	}
}

// victim picks a worker, once there is another to take over and the group is at work.
func (c *chaos) victim() int {
	if len(c.alive()) < 2 {
		c.add()
	}
	c.flowUntilCommitted()
	c.flow(time.Duration(c.rand.IntN(100)) * time.Millisecond)
	slots := c.alive()
	return slots[c.rand.IntN(len(slots))]
}

func (c *chaos) signal(slot int, s syscall.Signal) {
	c.t.Logf("worker %d: %v", slot, s)
	if err := c.workers[slot].cmd.Process.Signal(s); err != nil {
		c.t.Fatalf("%v\n%s", err, &c.workers[slot].stderr)
	}
}

func (c *chaos) kill() {
	i := c.victim()
	c.signal(i, syscall.SIGKILL)
	<-c.workers[i].done
	c.workers[i] = nil
}

// freeze stops a worker until the others have taken its partitions and committed.
func (c *chaos) freeze() {
	i := c.victim()
	c.signal(i, syscall.SIGSTOP)
	c.flowUntilCommitted()
	c.signal(i, syscall.SIGCONT)
}

// stutter stops a worker for about its session, so that it wakes just before or after it is dropped.
func (c *chaos) stutter() {
	i := c.victim()
	c.signal(i, syscall.SIGSTOP)
	c.flow(c.session*3/4 + time.Duration(c.rand.Int64N(int64(c.session/2))))
	c.signal(i, syscall.SIGCONT)
}

func (c *chaos) remove() { c.terminate(c.victim()) }

func (c *chaos) terminate(slot int) {
	p := c.workers[slot]
	c.signal(slot, syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(20 * time.Second):
		c.signal(slot, syscall.SIGQUIT)
		<-p.done
	}
	if !p.cmd.ProcessState.Success() {
		c.t.Fatalf("worker %d: %v\n%s", slot, p.cmd.ProcessState, &p.stderr)
	}
	c.workers[slot] = nil
}

type process struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
	done   chan struct{}
}

type processSettings struct {
	Brokers                               []string
	Left, Right, Out, Rejects, Group, Dir string
	Names, Rates, Priced                  string
	Session                               time.Duration
}

func (c *chaos) add() {
	slot := slices.Index(c.workers[:], nil)
	if slot < 0 {
		return
	}
	c.t.Logf("worker %d: started", slot)
	s := processSettings{c.Addrs, c.left, c.right, c.out, c.config.Rejects, c.config.Group, "", c.names, c.rates, c.priced, c.session}
	if c.dir != "" {
		s.Dir = filepath.Join(c.dir, fmt.Sprint(slot))
	}
	settings, _ := json.Marshal(s)
	p := &process{cmd: exec.CommandContext(c.t.Context(), os.Args[0]), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), processVariable+"="+string(settings)), &p.stderr
	_, err1 := p.cmd.StdinPipe() // it ends when this closes, so that it cannot outlive the test
	stdout, err2 := p.cmd.StdoutPipe()
	if err := p.cmd.Start(); err != nil || err1 != nil || err2 != nil {
		c.t.Fatal(err, err1, err2)
	}
	_, _ = stdout.Read(make([]byte, 1)) // it is ready for signals
	go func() {
		_ = p.cmd.Wait()
		close(p.done)
	}()
	c.t.Cleanup(func() {
		if <-p.done; c.t.Failed() {
			c.t.Logf("worker %d has logged:\n%s", slot, &p.stderr)
		}
	})
	c.workers[slot] = p
}

func TestMain(m *testing.M) {
	settings := os.Getenv(processVariable)
	if settings == "" {
		// These tests mostly wait for a broker, so more of them can run at once than there are cores.
		_ = flag.Set("test.parallel", "8")
		os.Exit(m.Run())
	}
	if err := runProcess(settings); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runProcess(settings string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	var s processSettings
	if err := json.Unmarshal([]byte(settings), &s); err != nil {
		return err
	}
	rule := join.FullOuter(func(_ join.At[string], l, r *string) string {
		var names []string
		for _, name := range []*string{l, r} {
			if name != nil {
				names = append(names, *name)
			}
		}
		return strings.Join(names, " ")
	})
	j := join.Must(join.New(window.Interval{Lower: -chaosWindow * time.Second, Upper: chaosWindow * time.Second}, rule, nil))
	config := kafkajoin.Config{
		Brokers: s.Brokers, Group: s.Group, Rejects: s.Rejects, Dir: onDisk(s.Dir), Disorder: chaosDisorder * time.Second,
	}
	if s.Session > 0 {
		config.SessionTimeout, config.CommitInterval = s.Session, 200*time.Millisecond
		// Results reach the broker at once, so a worker nearly always dies with a transaction open.
		config.Client = []kgo.Opt{kgo.ProducerLinger(0), kgo.RebalanceTimeout(2 * s.Session)}
	}
	config.Partitioned = s.Priced == ""
	byName := func(at join.At[string], result string) (string, window.Time) { return nameKey(result), at.Time }
	byRate := func(at join.At[string], named string) (string, window.Time) { return rateKey(named), at.Time }
	results := join.Results(j, kafkajoin.From(decode, s.Left), kafkajoin.From(decode, s.Right), byName).Shared()
	sinks := []kafkajoin.Outlet{kafkajoin.Write(results, kafkajoin.To(encode, s.Out))}
	if !config.Partitioned {
		pairs := results.Where(func(result string) bool { return strings.Contains(result, " ") })
		named := join.Results(lookUp(), pairs, kafkajoin.From(decode, s.Names), byRate)
		price := join.Must(join.New(window.AsOf{Tolerance: chaosWindow * time.Second}, leftOuter(), nil))
		priced := join.Results(price, named, kafkajoin.From(decode, s.Rates), byKey)
		sinks = append(sinks, kafkajoin.Write(priced, kafkajoin.To(encode, s.Priced)))
	}
	w, err := kafkajoin.NewPipeline(config, sinks...)
	if err != nil {
		return err
	}
	return w.Run(ctx)
}
