// Package jointest helps to test a join or a window of your own.
//
// A [Driver] plays an example by hand:
//
//	d := jointest.Drive(t, j)
//	d.Left("o1", noon, Order{ID: "o1"})
//	d.Restart()
//	d.Advance(noon.Add(time.Hour))
//	d.Want(Receipt{ID: "o1", Paid: false})
//
// [CheckLaws] and [CheckRestarts] need no expected results. They play the same steps in several ways that must agree.
// That finds a rule whose function depends on more than its arguments, a window whose Lag is too short, a faulty merge
// in an Aggregate, or a type that does not survive a checkpoint. Give them steps that you have recorded, or draw
// random ones with [Steps]:
//
//	rapid.Check(t, func(t *rapid.T) {
//		steps := jointest.Steps(keys, order, payment, noon, time.Minute).Draw(t, "steps")
//		if err := errors.Join(jointest.CheckLaws(j, steps), jointest.CheckRestarts(j, steps)); err != nil {
//			t.Fatal(err)
//		}
//	})
//
// [CheckWindow] tests that a window of your own gives the spans that its [window.Shape] requires.
//
// Results are compared with go-cmp, unexported fields included, under any options that you add.
package jointest
