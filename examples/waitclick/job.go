package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/input"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/output"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

const (
	hits    = window.Left
	actions = window.Right

	// maxAhead is how far past the wall clock a row may be before it is future.
	maxAhead = 24 * time.Hour
)

var errInterrupted = errors.New("interrupted")

// A job is one run of the command.
type job struct {
	config
	std stdio

	runner        *join.Runner[clickjoin.Hit, clickjoin.Action, clickjoin.Key, clickjoin.Joined]
	sources       [2]source // by side
	out, rejected *output.Writer
	closers       []func() error

	bytesRead     atomic.Int64     // of both inputs
	progressDue   <-chan time.Time // nil unless standard error is a terminal
	progressWidth int

	checkpointer   *join.Checkpointer[position] // nil without checkpoints
	commitDue      <-chan time.Time             // nil too
	pos, committed position
}

// open gets the job ready. It changes no output until every check has passed.
func (j *job) open(ctx context.Context) error {
	j.runner = join.NewRunner(join.Must(clickjoin.New(j.wait)), j.emit) // parseFlags has checked the wait
	if err := j.openInputs(); err != nil {
		return err
	}
	// This takes the checkpoint's lock, so a second process stops short of the first one's outputs.
	if err := j.restore(ctx); err != nil {
		return err
	}
	if err := j.openOutputs(); err != nil {
		return err
	}
	if err := j.resume(); err != nil {
		return err
	}
	return errors.Join(j.out.Start(j.pos.Out), j.rejected.Start(j.pos.Rejected))
}

// run joins until both inputs have ended or interrupt does.
func (j *job) run(interrupt context.Context) error {
	// An interrupt is noticed only between rows. It must not cancel a call of the Runner, because a Runner
	// whose call has failed cannot be committed, and we want to commit before we exit.
	ctx := context.WithoutCancel(interrupt)
	for _, s := range j.sources {
		go s.reader.Run(interrupt)
	}
	if info := statStream(j.std.err); info != nil && info.Mode()&fs.ModeCharDevice != 0 {
		j.progressDue = time.Tick(200 * time.Millisecond)
	}
	var err error
	for err == nil && !j.pos.finished() {
		// We read the input whose watermark is lower, which keeps few hits open. The join's watermark is then
		// that input's own, so whether a row is late depends only on the rows above it in its file.
		side := j.runner.Behind()
		switch s := &j.sources[side]; {
		case len(s.batch) == 0:
			err = j.await(ctx, interrupt, s)
		case s.batch[0].Err == nil:
			err = j.take(ctx, side, &s.batch[0])
			s.batch = s.batch[1:]
		case errors.Is(s.batch[0].Err, io.EOF):
			j.pos.Inputs[side].At = s.batch[0].After
			err = j.runner.AdvanceSide(ctx, side, window.Max)
		default:
			err = s.batch[0].Err
		}
	}
	j.showProgress("")
	if err != nil && !errors.Is(err, errInterrupted) {
		_ = j.flush() // the rows so far are right, and err is the failure to report
		return err
	}
	if err := j.commit(ctx); err != nil {
		return err
	}
	return j.summarize(err != nil)
}

// take gives one row to the join, and moves its input's watermark.
func (j *job) take(ctx context.Context, side window.Side, row *input.Row) (err error) {
	key, t := clickjoin.Key{HitID: row.HitID, HitTime: row.HitTime}, clickjoin.Time(row.Time)
	var verdict join.Verdict
	switch {
	case t > window.At(time.Now().Add(maxAhead)):
		verdict = join.Future
	case side == hits:
		hit := clickjoin.Hit{HitID: row.HitID, HitTime: row.HitTime, Payload: row.Payload}
		verdict, err = j.runner.Left(ctx, key, t, hit)
	default:
		action := clickjoin.Action{HitID: row.HitID, HitTime: row.HitTime, ActionTime: row.Time, IsClick: row.IsClick}
		verdict, err = j.runner.Right(ctx, key, t, action)
	}
	if err == nil && verdict != join.Accepted {
		err = j.reject(side, row, verdict)
	}
	p := &j.pos.Inputs[side]
	p.At = row.After
	p.Verdicts[verdict]++
	if row.Partial {
		p.Partial++
	}
	if err != nil || verdict == join.Future { // one wild time must not make the rest of its file late
		return err
	}
	return j.runner.AdvanceSide(ctx, side, t.Sub(j.delay)) // The Runner ignores a watermark that falls.
}

// await waits for an input's next batch. It may instead do what has fallen due, and return without one.
func (j *job) await(ctx, interrupt context.Context, s *source) error {
	if s.size < 0 && len(s.reader.Batches) == 0 { // A pipe may stay silent for long, so show the results so far.
		if err := j.flush(); err != nil {
			return err
		}
	}
	select {
	case s.batch = <-s.reader.Batches:
	case <-j.commitDue:
		return j.commit(ctx)
	case <-j.progressDue:
		j.showProgress(j.status())
	case <-interrupt.Done():
	}
	if interrupt.Err() != nil { // Stop even if a batch came: an interrupted reader ends its batch in an error.
		return errInterrupted
	}
	return nil
}

func (j *job) flush() error { return errors.Join(j.out.Flush(), j.rejected.Flush()) }
