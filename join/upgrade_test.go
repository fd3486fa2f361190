package join_test

import (
	"context"
	"testing"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// The anchors of "a" and "bb" are 10 and 20.
func TestALongerWaitOpensNoKeyAgain(t *testing.T) {
	for rule, want := range map[string]string{"fold": "bb@20:yY", "cogroup": "bb@20:[y] [Y]"} {
		for _, backend := range []state.Backend{new(memback.Backend), memback.NewDisk(2000)} {
			r := newRig(t, textJoinOf(window.Deadline{Wait: 5}, rule, nil))
			c := restoreParts(t, backend, r)
			r.accept(leftAt("a", 11, "x"), leftAt("bb", 12, "y"))
			noError(t, r.Advance(t.Context(), 15))
			for range 2 { // the second commit is made under the longer wait
				noError(t, c.Commit(t.Context(), 1))
				r = newRig(t, textJoinOf(window.Deadline{Wait: 50}, rule, nil))
				c = restoreParts(t, backend, r)
				r.expect(join.Late, rightAt("a", 16, "X"))
			}
			r.advance(30)
			r.accept(rightAt("bb", 31, "Y"))
			r.expect(join.Late, rightAt("a", 31, "X"))
			r.advance(70, want)
		}
	}
}

// Version 2 does not store which anchors have closed, so that has to follow from its description of the window.
func TestALongerWaitOpensNoKeyOfVersion2Again(t *testing.T) {
	r := newRig(t, textJoinOf(window.Deadline{Wait: 50}, "fold", nil))
	restoreParts(t, readGoldenOf(t, "v2", "deadline-passed"), r) // a Wait of 5, and the watermark 15
	r.expect(join.Late, leftAt("a", 16, "x"))
	r.accept(leftAt("bb", 16, "y"))
}

func TestDeletesNeedAHistory(t *testing.T) {
	deleting := ruleNamed("inner").Deletes(func(row string) bool { return row == "" })
	errorWith(t, errorOf(join.New(window.Table{}, deleting, nil)), "window.Forever")
	errorWith(t, errorOf(join.New(&window.Table{}, deleting, nil)), "History")

	// A checkpoint does not say whether its rule had deletes, so this is one from before the History was stated.
	for _, backend := range []state.Backend{new(memback.Backend), memback.NewDisk(2000)} {
		r := newRig(t, textJoinOf(window.Table{}, "inner", nil))
		c := restoreParts(t, backend, r)
		r.accept(rightAt("a", 1, "X"), rightAt("b", 1, ""))
		noError(t, c.Commit(t.Context(), 1))
		r = newRig(t, join.Must(join.New(window.Table{History: window.Forever}, deleting, nil)))
		restoreParts(t, backend, r)
		r.accept(leftAt("a", 2, "x"), leftAt("b", 2, "y"))
		r.advance(3, "a@2:xX")
	}
}

func TestAHostLearnsTheKeyOfARuleThatPanics(t *testing.T) {
	j := join.Must(join.New(window.Tumbling{Size: 10}, join.Anti[string](func(textAt, string) string { panic("no") }), nil))
	var none join.Input[string, string]
	s := stage.New(nil)
	results := join.Results(j, none, none, func(at textAt, _ string) (string, window.Time) { return at.Key, at.Time })
	noError(t, stage.Of(results).Spec.Open(s))
	r := s.Runner.(*textRunner)
	noError(t, r.Push(t.Context(), []textEvent{leftAt("closes", 1, "x"), leftAt("stays", 11, "y")}))
	defer func() {
		sameAs(t, recover(), any("no"))
		sameAs(t, s.Join.Key(), any("closes"))
	}()
	noError(t, r.Advance(context.Background(), 10))
}
