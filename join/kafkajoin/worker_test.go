package kafkajoin_test

import (
	"testing"
)

func TestStateAndOffsetsOutliveARestart(t *testing.T) {
	inBothModes(t, 2, func(_ *testing.T, r *rig) {
		r.send(r.left, 0, "a 10 l1", "b 11 l2")
		r.send(r.left, 1, "c 10 l3", "junk")
		r.send(r.right, 0, "a 12 r1")
		r.catchUp()
		r.wantResults("l1 r1")

		r.send(r.right, 1, "c 15 r2")
		r.tick(0, 100)
		r.tick(1, 100)
		r.catchUp()
		r.wantResults("l1 r1", "l2 -", "l3 r2")

		r.send(r.left, 0, "a 99 l4")
		r.catchUp()
		r.wantResults("l1 r1", "l2 -", "l3 r2")
		r.wantRejects("undecodable: junk", "late: a 99 l4")
	})
}
