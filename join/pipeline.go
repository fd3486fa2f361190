package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamjoin/streamjoin/internal/checkpoint"
	"github.com/streamjoin/streamjoin/internal/feed"
	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/state"
)

// A Sink takes the results of a pipeline under [Run]. Only Write is required. Package jsonl has one for files.
//
// After a crash, the results since the last commit come again. So a Sink that loses nothing once Flush has returned
// gets each result at least once, and one that also has Rewind gets each exactly once.
type Sink[T any] struct {
	// Name is what the Sink's position is stored under. Rewind needs it.
	Name  string
	Write func(T) error
	// Flush makes what has been written durable, and returns its position, such as the length of a file. It is called
	// before each commit, and at the end.
	Flush func() (position int64, err error)
	// Rewind is called before any Write, with what Flush returned for the last commit, or with 0 if there was none.
	// It must take back whatever was written after that.
	Rewind func(position int64) error
}

// An Outlet is a join's results on their way to a Sink. Get one from [To].
type Outlet struct {
	sink   stage.Sink
	flush  func() (int64, error)
	rewind func(int64) error
}

// To returns the Outlet that writes some [Results] to a sink.
func To[K comparable, T any](results Input[K, T], sink Sink[T]) Outlet {
	o := Outlet{stage.Sink{Input: stage.Of(results), Name: sink.Name}, sink.Flush, sink.Rewind}
	if sink.Write != nil {
		o.sink.Write = func(_ context.Context, result *stage.Event) error { return sink.Write(*(*T)(result.Row)) }
	}
	return o
}

// RunOptions are the optional settings of [Run]. The zero value, or nil, keeps no checkpoints.
type RunOptions struct {
	// Backend keeps the checkpoints. Every source must then be from [Resume]. With a [state.Disk], the state may
	// also be larger than memory.
	Backend state.Backend
	// CommitInterval is the time between commits, and so between flushes of the sinks. The default is a second.
	CommitInterval time.Duration
}

// Run runs a pipeline until its sources end, and writes its results to the outputs. It reads the sources as [Join.Run]
// does. If ctx is done first, it commits what it has joined and returns the context's error.
//
// With a Backend it goes on from the last commit, which holds the state of every join and the position of every source
// and sink. Windows, limits and most things about a row's type may differ from that commit's: see [Restore]. Run
// refuses a pipeline in which a join or a source has been added, removed or renamed, and says which. An event that
// cannot be stored is rejected when it arrives, as [Outside].
func Run(ctx context.Context, opts *RunOptions, outputs ...Outlet) error {
	opts = cmp.Or(opts, new(RunOptions))
	if opts.CommitInterval < 0 {
		return fmt.Errorf("join: RunOptions.CommitInterval is %v, and must not be negative", opts.CommitInterval)
	}
	sinks, err := sinksOf(outputs)
	if err != nil {
		return err
	}
	loop, err := feed.NewLoop(ctx, sinks)
	if err != nil {
		return err
	}
	watch(loop)
	p := &pipeline{loop: loop, outputs: outputs}
	loop.Commit, loop.Interval = p.commit, cmp.Or(opts.CommitInterval, time.Second)
	if opts.Backend != nil {
		if err := p.restore(ctx, opts.Backend); err != nil {
			return err
		}
	}
	for _, o := range outputs {
		if o.rewind == nil {
			continue
		}
		if err := o.rewind(p.position.Sinks[o.sink.Name]); err != nil {
			return fmt.Errorf("join: rewind the sink %q: %w", o.sink.Name, err)
		}
	}
	return loop.Run()
}

func sinksOf(outputs []Outlet) (sinks []stage.Sink, err error) {
	names := map[string]bool{}
	for i, o := range outputs {
		switch name := o.sink.Name; {
		case o.sink.Write == nil:
			return nil, fmt.Errorf("join: output %d is not from To, or its Sink has no Write", i)
		case o.rewind != nil && (o.flush == nil || name == ""):
			return nil, fmt.Errorf("join: the Sink of output %d has Rewind, and so needs Flush and a Name", i)
		case name != "" && names[name]:
			return nil, fmt.Errorf("join: two sinks have the name %q", name)
		}
		names[o.sink.Name], sinks = true, append(sinks, o.sink)
	}
	return sinks, nil
}

// A pipeline is one call of Run.
type pipeline struct {
	loop         *feed.Loop
	outputs      []Outlet
	checkpointer *Checkpointer[feed.Position] // nil without a backend
	position     feed.Position
}

func (p *pipeline) restore(ctx context.Context, backend state.Backend) error {
	shape, err := p.loop.Keep()
	if err != nil {
		return fmt.Errorf("join: %w", err)
	}
	var parts []Part
	for _, s := range p.loop.Stages {
		parts = append(parts, Named(s.Name, s.Runner.(Part)))
	}
	p.checkpointer, err = Restore(ctx, backend, &p.position, parts...)
	if gone, ok := errors.AsType[*checkpoint.UnclaimedError](err); ok {
		return fmt.Errorf("join: %w", shape.Lacks(gone.Name))
	}
	if err != nil {
		return err
	}
	if p.position.Shape != nil {
		if err := cmp.Or(shape.Check(p.position.Shape), p.loop.Restore(p.position.Sources)); err != nil {
			return fmt.Errorf("join: %w", err)
		}
	}
	p.position.Shape = shape
	return nil
}

// commit flushes the sinks first, so that no commit is ahead of its results.
func (p *pipeline) commit(ctx context.Context) (err error) {
	if p.position.Sinks == nil {
		p.position.Sinks = map[string]int64{}
	}
	for _, o := range p.outputs {
		if o.flush == nil {
			continue
		}
		if p.position.Sinks[o.sink.Name], err = o.flush(); err != nil {
			return fmt.Errorf("join: flush the sink %q: %w", o.sink.Name, err)
		}
	}
	if p.checkpointer == nil {
		return nil
	}
	if p.position.Sources, err = p.loop.Positions(); err != nil {
		return fmt.Errorf("join: %w", err)
	}
	return p.checkpointer.Commit(ctx, p.position)
}
