package join_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// lookUp joins each left time with the version that held then, as "l:r" or "l:-".
func lookUp(history time.Duration, followStream bool) *join.Join[window.Time, window.Time, string, string] {
	return join.Must(join.New(window.Table{History: history}, join.LeftOuter(func(_ textAt, l window.Time, r *window.Time) string {
		if r == nil {
			return fmt.Sprintf("%d:-", l)
		}
		return fmt.Sprintf("%d:%d", l, *r)
	}), &join.Options{FollowStream: followStream}))
}

func TestASnapshotLoadsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream := drawTimes(t, 0, 10)
		var versions []window.Time
		for _, at := range rapid.SliceOfN(rapid.IntRange(-60, 30), 0, 20).Draw(t, "versions") {
			versions = append(versions, window.Time(at))
		}
		var table timeInput
		switch rapid.IntRange(0, 3).Draw(t, "table") {
		case 0:
			table = sliceOf(versions...)
		case 1:
			table = chanOf(versions...)
		case 2:
			table = anyKind(t, nil).Snapshot(rowsOf(versions...))
		default: // an iterator's snapshot has no known end, so it must be no later than the stream
			versions = slices.DeleteFunc(versions, func(at window.Time) bool { return len(stream) > 0 && at > stream[0] })
			table = seqOf(versions...)
		}
		var want []string
		for _, l := range stream {
			held := slices.DeleteFunc(slices.Clone(versions), func(r window.Time) bool { return r > l })
			want = append(want, fmt.Sprintf("%d:-", l))
			if len(held) > 0 {
				want[len(want)-1] = fmt.Sprintf("%d:%d", l, slices.Max(held))
			}
		}
		j := lookUp(time.Duration(rapid.IntRange(0, 3).Draw(t, "history")), rapid.Bool().Draw(t, "FollowStream"))
		got, err := gather(t, j.Run(context.Background(), anyKind(t, stream), table), nil)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and the error %v, want %q", got, err, want)
		}
	})
}

func TestFollowStreamReadsATablesChannelFirstAndNeverWaitsForIt(t *testing.T) {
	table := filled(1)
	stream := join.Seq(func(yield func(window.Time) bool) {
		yield(10)
		yield(20)
		table <- 5 // it is behind the watermark, and comes while Run waits for the stream
		yield(30)
		table <- 25
	}, ownTime)
	got, err := gather(t, lookUp(0, true).Run(patience(t), stream, join.Chan(table, ownTime)), nil)
	noError(t, err)
	sameAs(t, got, []string{"10:1", "20:5", "30:25"})
}

func TestFollowStreamReadsTheTableWhileTheStreamIsSilent(t *testing.T) {
	stream, table := make(chan window.Time), make(chan window.Time)
	go func() {
		for _, at := range []window.Time{7, 3, 500, 5} {
			table <- at
		}
		stream <- 6
		close(stream)
	}()
	got, err := gather(t, lookUp(1, true).Run(patience(t), join.Chan(stream, ownTime), join.Chan(table, ownTime)), nil)
	noError(t, err)
	sameAs(t, got, []string{"6:5"})
}

func TestFollowStreamEndsWithTheStreamThoughTheTableIsEndless(t *testing.T) {
	for want, stream := range map[string]timeInput{"[5:3 10:9]": sliceOf(5, 10), "[]": sliceOf()} {
		table := ticker{step: 3}
		got, err := gather(t, lookUp(0, true).Run(patience(t), stream, table.input()), nil)
		noError(t, err)
		sameAs(t, fmt.Sprint(got), want)
		sameAs(t, table.running, false)
	}
}

func TestWithoutFollowStreamTheStreamWaitsForTheTable(t *testing.T) {
	table := filled(1)
	time.AfterFunc(10*time.Millisecond, func() { table <- 8; close(table) }) // any delay will do
	got, err := gather(t, lookUp(0, false).Run(patience(t), sliceOf(10, 20), join.Chan(table, ownTime)), nil)
	noError(t, err)
	sameAs(t, got, []string{"10:8", "20:8"})
}

func TestAVersionOlderThanTheHistoryIsNotLostInSilence(t *testing.T) {
	for _, follow := range []bool{false, true} {
		_, err := gather(t, lookUp(5, follow).Run(t.Context(), sliceOf(10, 100, 200), seqOf(50, 46, 20)), nil)
		errorWith(t, err, "00.00000002Z was rejected as late; see Table.History, Input.Snapshot and Input.OnRejected")
	}
}

func TestASnapshotsErrorEndsTheRun(t *testing.T) {
	failing := func(yield func(window.Time, error) bool) { yield(0, errPlanted) }
	got, err := gather(t, lookUp(0, true).Run(t.Context(), sliceOf(10), sliceOf().Snapshot(failing)), nil)
	errorIs(t, err, errPlanted)
	errorWith(t, err, "read the right input: its snapshot")
	sameAs(t, got, nil)
}

func TestOneStreamMayBeItsOwnTable(t *testing.T) {
	for _, kind := range kinds {
		for _, follow := range []bool{false, true} {
			both := kind(1, 2, 3, 6, 7, 8).Shared()
			odd := func(at window.Time) bool { return at%2 == 1 }
			got, err := gather(t, lookUp(1, follow).Run(patience(t), both.Where(odd), both.Where(func(at window.Time) bool { return !odd(at) })), nil)
			noError(t, err)
			sameAs(t, got, []string{"1:-", "3:2", "7:6"})
		}
	}
}

func TestTablesInAChainNeedNotEnd(t *testing.T) {
	open := func(ticks ...tick) (chan tick, tickInput) {
		ch := make(chan tick, len(ticks)+1)
		for _, k := range ticks {
			ch <- k
		}
		return ch, join.Chan(ch, tick.stamp)
	}
	enrich := join.Must(join.New(window.Table{}, join.Inner(func(at tickAt, l, r tick) tick { return resultOf(at, &l, &r) }), &join.Options{FollowStream: true}))

	// The first table is itself the results of a join. It is not read once its stream has ended.
	a, left := open(tick{0, 1, "a"})
	_, right := open(tick{0, 2, "b"})
	first := join.Results(enrich, ticksAt("s", 10), join.Results(anyPair.build(), left, right, sameStamp), sameStamp)
	c, table := open(tick{0, 3, "c"})
	second := join.Results(enrich, first, table, sameStamp)
	rest := join.Seq(func(yield func(tick) bool) {
		yield(tick{0, 11, "r"})
		a <- tick{0, 2, "unread"}
		c <- tick{0, 2, "unread"}
		yield(tick{0, 12, "r"})
	}, tick.stamp)
	got, err := names(patience(t), t, anyPair.build(), second, rest, nil)
	noError(t, err)
	sameAs(t, got, []string{"(((s10 (a b)) c) r)", "(((s10 (a b)) c) r)"})
	sameAs(t, len(a)+len(c), 2)
}
