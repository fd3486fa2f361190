package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member is a run's place in the consumer group. It starts and stops a task for each partition number that the
// group assigns. Its client fetches nothing: the tasks have their own, so that each can go at its own pace.
type member struct {
	*cluster
	group *client
	ready chan struct{} // closed once group is set
	fail  context.CancelCauseFunc

	mailboxes []mailbox // by task

	mu      sync.Mutex
	owned   map[int32]*ownership
	leaving bool
	err     error // the first that stopped the run
}

// An ownership is the time for which a member has one partition number. It may take several tasks, one after
// another, because a task ends at any failure.
type ownership struct {
	partition int32
	// finish asks for a last commit. abandon, which implies it, interrupts whatever is going on.
	finishing, abandoned context.Context
	finish, abandon      context.CancelFunc
	done                 chan struct{}

	retrying bool  // a task has failed
	damage   error // what a task found wrong with the store, which the next one builds again
}

const (
	lastCommitTimeout = 10 * time.Second
	farewellTimeout   = 2 * time.Second // for a request that only saves others some waiting
)

// runMember works in the group until ctx ends or something fails for good.
func runMember(ctx context.Context, c *cluster) error {
	m := &member{cluster: c, ready: make(chan struct{}), owned: map[int32]*ownership{}}
	for range c.partitions {
		m.mailboxes = append(m.mailboxes, mailbox{wake: make(chan struct{}, 1)})
	}
	ctx, m.fail = context.WithCancelCause(ctx)
	defer m.fail(nil)
	type fetchOffsets = map[string]map[int32]kgo.Offset
	group, err := c.newClient(
		[]kgo.Opt{
			kgo.SessionTimeout(c.config.SessionTimeout),
			// A member learns of a rebalance from its heartbeats, so frequent ones make a handover quick.
			kgo.HeartbeatInterval(min(c.config.SessionTimeout/5, time.Second)),
			// The group waits this long for a member that froze during a rebalance.
			kgo.RebalanceTimeout(c.config.SessionTimeout + lastCommitTimeout + farewellTimeout),
		},
		kgo.ConsumerGroup(c.config.Group), kgo.ConsumeTopics(c.groupTopics()...), kgo.DisableAutoCommit(),
		kgo.Balancers(newBalancer(c)),
		kgo.AdjustFetchOffsetsFn(func(context.Context, fetchOffsets) (fetchOffsets, error) { return nil, nil }),
		kgo.OnPartitionsAssigned(m.onChange(m.acquire)),
		kgo.OnPartitionsRevoked(m.onChange(func(p []int32) { m.release(p, true) })),
		kgo.OnPartitionsLost(m.onChange(func(p []int32) {
			m.board.update(func(b *board) { b.outside = errJoining })
			m.release(p, false)
		})),
	)
	if err != nil {
		return err
	}
	m.group = group
	close(m.ready)

	var chores sync.WaitGroup
	chores.Go(func() { m.stopFor(c.watch(ctx)) })
	chores.Go(func() { c.purge(ctx) })
	for ctx.Err() == nil {
		// As nothing is fetched, a poll gives only the errors of the membership.
		group.PollFetches(ctx).EachError(func(_ string, _ int32, err error) { m.noteGroupError(ctx, err) })
	}
	chores.Wait()
	return m.leave()
}

// onChange returns a callback for franz-go that gives f the partition numbers.
func (m *member) onChange(f func([]int32)) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		f(partitions[m.groupTopics()[0]])
	}
}

func (m *member) noteGroupError(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		err = fmt.Errorf("it has members that are not Workers of this join: %w", err)
	}
	if errors.Is(err, kerr.InvalidSessionTimeout) {
		err = fmt.Errorf("the brokers refuse the SessionTimeout %v: %w", m.config.SessionTimeout, err)
	}
	err = brokerError(err, "the group %q", m.config.Group)
	if isPassing(err) {
		m.retried(err)
		m.board.update(func(b *board) {
			if b.outside != nil {
				b.outside = err
			}
		})
	} else {
		m.stopFor(err)
	}
}

// stopFor ends the run with err, unless that is nil. No partition commits afterwards: some errors,
// such as a changed number of partitions, mean that the work since the last commit is wrong.
func (m *member) stopFor(err error) {
	if err == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil {
		m.err = err
	}
	m.leaving = true
	for _, o := range m.owned {
		o.abandon()
	}
	m.fail(err)
}

func (m *member) leave() error {
	m.mu.Lock()
	m.leaving = true
	var all []int32
	for p := range m.owned {
		all = append(all, p)
	}
	m.mu.Unlock()
	m.release(all, true)

	ctx, cancel := context.WithTimeout(m.ctx, farewellTimeout)
	defer cancel()
	_ = m.group.LeaveGroupContext(ctx) // if it fails, the session's time-out has the same effect
	m.group.close()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

func (m *member) acquire(partitions []int32) {
	<-m.ready
	if len(partitions) > 0 {
		m.logger.Info("partitions gained", "partitions", partitions)
	}
	defer m.board.update(func(b *board) { b.outside = nil })
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range partitions {
		if m.leaving || m.owned[p] != nil {
			continue
		}
		o := &ownership{partition: p, done: make(chan struct{})}
		o.abandoned, o.abandon = context.WithCancel(m.ctx)
		o.finishing, o.finish = context.WithCancel(o.abandoned)
		m.owned[p] = o
		m.board.post(restoring(p), false)
		go m.own(o)
	}
}

// release ends the work on some partitions, with a last commit or without, and waits until it has ended.
func (m *member) release(partitions []int32, commit bool) {
	var ending []*ownership
	m.mu.Lock()
	for _, p := range partitions {
		if o := m.owned[p]; o != nil {
			ending = append(ending, o)
		}
	}
	m.mu.Unlock()
	for _, o := range ending {
		if !commit {
			o.abandon()
		}
		o.finish()
		defer time.AfterFunc(lastCommitTimeout, o.abandon).Stop()
	}
	for _, o := range ending {
		<-o.done
	}
	if len(ending) > 0 {
		m.logger.Info("partitions lost", "partitions", slices.Sorted(slices.Values(partitions)), "orderly", commit)
	}
}

// own works on a partition until it is released. After a passing failure it keeps nothing and starts again from
// the changelog. That is the one way to recover, and it is right whether or not the last transaction committed.
func (m *member) own(o *ownership) {
	defer func() {
		o.abandon()
		m.board.update(func(b *board) { delete(b.partitions, o.partition) })
		m.mu.Lock()
		delete(m.owned, o.partition)
		m.mu.Unlock()
		close(o.done)
	}()
	if o.partition >= m.partitions {
		m.stopFor(countChanged(m.groupTopics()[0], m.partitions, o.partition+1))
		return
	}
	const shortest, longest = 50 * time.Millisecond, 5 * time.Second
	for wait := shortest; ; wait = min(2*wait, longest) {
		t := newTask(m, o)
		err := t.run()
		if err == nil || o.abandoned.Err() != nil {
			return
		}
		if errors.Is(err, errGrown) {
			m.logger.Info("an input has gained partitions", "partition", o.partition)
			continue
		}
		o.retrying, err = true, fmt.Errorf("partition %d: %w", o.partition, err)
		if !isPassing(err) {
			m.stopFor(err)
			return
		}
		m.retried(err)
		m.board.note(o.partition, func(p *posting) { p.failure = err })
		if !t.lastCommit.IsZero() {
			wait = shortest
		}
		if !sleep(o.finishing, wait) {
			return
		}
	}
}

// asMember repeats a request that names this member and the group's generation while the broker calls them out of
// date. They are so for a moment in each rebalance, and for good if the member was dropped; ctx then ends.
func (m *member) asMember(ctx context.Context, try func(id string, generation int32, instance *string) error) error {
	var instance *string
	switch v := m.group.OptValue(kgo.InstanceID).(type) {
	case *string:
		instance = v
	case string:
		if v != "" {
			instance = &v
		}
	}
	return persist(ctx, func() error {
		id, generation := m.group.GroupMetadata()
		if id == "" {
			return kerr.UnknownMemberID
		}
		return try(id, generation, instance)
	}, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.ConcurrentTransactions)
}

// confirm waits until the group's coordinator says that this is still a member.
func (m *member) confirm(ctx context.Context) error {
	err := m.asMember(ctx, func(id string, generation int32, instance *string) error {
		req := kmsg.NewPtrHeartbeatRequest()
		req.Group, req.MemberID, req.Generation, req.InstanceID = m.config.Group, id, generation, instance
		resp, err := req.RequestWith(ctx, m.client)
		if err != nil || resp.ErrorCode == kerr.RebalanceInProgress.Code {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return brokerError(err, "confirm the membership of the group %q", m.config.Group)
}
