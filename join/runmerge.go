package join

import "github.com/streamjoin/streamjoin/window"

// Most runs have one join with two plain inputs, and most of their turns are alike: the input that is behind has an event
// at hand, and nothing is idle. merge makes such turns in a loop that knows the rows' types. It leaves any other turn to
// runLoop.turn, and plans just what that would.

// canMerge reports whether the run is of that kind.
func (l *runLoop) canMerge() bool {
	s := l.stages[0]
	return len(l.stages) == 1 && !s.table && s.inputs[window.Left].plain && s.inputs[window.Right].plain
}

func (b *runBatch[L, R, K, Out]) merge() error {
	s, left, right := b.stage, b.left, b.right
	if left.idle || right.idle { // an input becomes idle only after a wait, and there is none here
		return nil
	}
	for {
		if left.watermark <= right.watermark {
			row, err := left.from.atHand()
			if row == nil {
				return err
			}
			key, t := left.from.stamp(*row)
			if left.note(t, s.future) {
				b.add(window.Left, key, t).Left = *row
			} else if err := left.rejectWild(key, t, row); err != nil {
				return err
			}
		} else {
			row, err := right.from.atHand()
			if row == nil {
				return err
			}
			key, t := right.from.stamp(*row)
			if right.note(t, s.future) {
				b.add(window.Right, key, t).Right = *row
			} else if err := right.rejectWild(key, t, row); err != nil {
				return err
			}
		}
		if w := min(left.watermark, right.watermark); w > s.watermark {
			s.raiseTo(w)
		}
		if err := s.loop.count(); err != nil {
			return err
		}
	}
}
