package join

import (
	"context"
	"errors"
	"iter"
)

var errBreak = errors.New("join: the loop over Run has ended")

// Run joins two inputs to their ends, and yields the results. It tracks each input's watermark from its
// stated disorder, reads from the one that is behind, and closes every span at the end. Channels are read as their
// events come, so one goroutine may feed them all. An input may be another join's [Results], and an input that
// is [Input.Shared] may feed both sides. To see the run's [Stats], use [Join.Watch].
//
// An error is the last thing yielded: from the context, from an input, or for a rejected event that has no handler.
// Once the context is done, no more results come. An input that ends then has been shut down, and is not taken to be
// complete, so give the code that feeds the inputs this same context. Run leaves nothing running, and starts
// no goroutine but those of [iter.Pull]. It cannot interrupt an iterator that blocks.
//
// Under [Options.FollowStream] the table's channel is read whenever it has a version, before the stream, and is
// never waited for. The run ends with the stream. A table that is an iterator cannot be asked whether it has
// a version, so Run waits for it as for any other input.
func (j *Join[L, R, K, Out]) Run(ctx context.Context, left Input[K, L], right Input[K, R]) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		loop := newRunLoop(ctx)
		last := openStage(loop, "", j, left, right, func(_ At[K], out Out) error {
			if err := loop.cancelled(); err != nil {
				return err
			}
			loop.publish()
			if !yield(out, nil) {
				return errBreak
			}
			return nil
		})
		err := loop.run(last)
		if err != nil && !errors.Is(err, errBreak) {
			var none Out
			yield(none, err)
		}
	}
}
