package join_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func TestASliceWithNoDisorderMayBeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		start := rapid.SampledFrom([]window.Time{0, window.At(time.Now().AddDate(5, 0, 0))}).Draw(t, "start")
		var sides [2][]tick
		for side := range sides {
			spread := rapid.SampledFrom([]int{1, 40, 2000}).Draw(t, "spread")
			for i := range random.IntN(700) { // several of Run's batches
				at := start + window.Time(i+random.IntN(spread))
				sides[side] = append(sides[side], tick{random.IntN(9), at, fmt.Sprint(side, ".", i)})
			}
		}
		var got []tick
		left, right := join.Slice(sides[0], tick.stamp), join.Slice(sides[1], tick.stamp)
		for result, err := range anyPair.build().Run(context.Background(), left, right) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, result)
		}
		sameTicks(t, got, anyPair.batch(sides[0], sides[1]))
	})
}

func TestASliceInOrderIsNotHeldWhole(t *testing.T) {
	var times []window.Time
	for at := range window.Time(5000) {
		times = append(times, at^1) // neighbours are swapped
	}
	var monitor join.Monitor
	for _, err := range nearby(&join.Options{MaxRows: 20}).Watch(&monitor).Run(t.Context(), sliceOf(times...), sliceOf(times...)) {
		noError(t, err)
	}
	sameAs(t, monitor.Stats().Left.Accepted, 5000)
}

func TestARowFromTheFutureMakesNoOtherLate(t *testing.T) {
	base, wild := window.At(time.Now().Add(-time.Minute)), window.At(time.Now().AddDate(1, 0, 0))
	var orders, payments []window.Time
	want := []string{fmt.Sprintf("%d:-", wild)}
	for i := range window.Time(40) {
		if i == 10 {
			orders, payments = append(orders, wild), append(payments, wild+9, wild+9)
		}
		orders, payments = append(orders, base+10*i), append(payments, base+10*i+1)
		want = append(want, fmt.Sprintf("%d:%d", base+10*i, base+10*i+1))
	}
	slices.Sort(want)
	for _, kind := range kinds {
		got, err := gather(t, nearby(nil).Run(t.Context(), kind(orders...), kind(payments...)), nil)
		noError(t, err)
		slices.Sort(got)
		sameAs(t, got, want)
	}
}

func TestALastRowFromTheFutureCountsAsFarAsTheClock(t *testing.T) {
	t.Parallel()
	now := window.At(time.Now())
	old, soon, wild := now.Sub(time.Hour), now.Add(time.Hour), now.Add(365*24*time.Hour)
	left, right := filled(old, soon), filled(wild)
	want := []string{fmt.Sprintf("%d:-", old), fmt.Sprintf("%d:%d", soon, soon)}
	got, err := gather(t, nearby(nil).Run(patience(t), join.Chan(left, ownTime), join.Chan(right, ownTime)), map[string]func(){
		want[0]: func() { right <- soon; close(left); close(right) },
	})
	noError(t, err)
	sameAs(t, got, want)
}

func TestTheClockTakesOverOnlyAfterAFirstEvent(t *testing.T) {
	left, right, old := filled(), filled(), window.At(time.Now().Add(-time.Hour))
	time.AfterFunc(30*time.Millisecond, func() { // a longer wait must give the same
		right <- old + 1
		left <- old
		close(left)
		close(right)
	})
	rightInput := join.Chan(right, ownTime).IdleAfter(time.Minute).Live()
	leftInput := join.Chan(left, ownTime).IdleAfter(time.Millisecond).Live()
	got, err := gather(t, nearby(nil).Run(patience(t), leftInput, rightInput), nil)
	noError(t, err)
	sameAs(t, got, []string{fmt.Sprintf("%d:%d", old, old+1)})

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	var monitor join.Monitor
	live := func() timeInput { return join.Chan(filled(), ownTime).IdleAfter(time.Millisecond).Live() }
	errorIs(t, errorOf(gather(t, nearby(nil).Watch(&monitor).Run(ctx, live(), live()), nil)), context.DeadlineExceeded)
	sameAs(t, monitor.Stats().Watermark, window.Min)
}
