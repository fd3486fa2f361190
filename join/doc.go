// Package join joins two streams of events, called left and right, by key and time.
//
// A [Join] is a window, which says which events may meet, and a [Rule], which says what comes of them:
//
//	j, err := join.New(window.Interval{Upper: 15 * time.Minute},
//		join.LeftOuter(func(at join.At[string], o Order, p *Payment) Receipt { ... }), nil)
//
// The rules are [Inner], [LeftOuter], [RightOuter], [FullOuter], [Semi], [Anti], [Aggregate], [CoGroup], [Fold] and
// [MergingFold]. Package window has the windows. [Join.Run] joins slices, iterators or channels, and does all the rest:
//
//	for receipt, err := range j.Run(ctx, join.Chan(orders, Order.stamp), join.Chan(payments, Payment.stamp)) { ... }
//
// # Pipelines
//
// [Results] makes a join's results an [Input] of the next join, or of an output. The function [Run] runs such a
// pipeline. With a backend, and sources from [Resume] or package jsonl, it goes on after a crash:
//
//	receipts := join.Results(j, orders, payments, byCustomer)
//	named := join.Results(lookup, receipts, customers, byOrder)
//	err := join.Run(ctx, &join.RunOptions{Backend: backend}, join.To(named, sink))
//
// The same pipeline runs in a Kafka consumer group with package kafkajoin, and a Join runs in YTsaurus Flow with
// package flowjoin.
//
// The parts beneath are for a host of your own. A [Runner] takes events and watermarks from your loop, [Chain] links
// Runners, and [Restore] keeps their checkpoints. A [Host] runs a Join on another system's state and timers.
//
// # Time
//
// Each event has its own time, and events may arrive out of that order. A watermark W is a promise that no more events
// are earlier than W. The window gives each event a span, the stretch of time in which its partners lie. A span closes
// once W has reached its end plus the grace, which is extra time that Options.Filter can allow for stragglers.
//
// A pair comes with the event that completes it. A result that a later event could still change waits for its span to
// close: a row with no partner, a group, a fold, a session's pairs, and the one right row that AsOf and its kin pick.
// No result is ever taken back, so an event that could contradict one is late. Each event gets a [Verdict], and none is
// dropped without one.
//
// Whatever the order of arrival, the results are those of a batch join of the accepted events. Package jointest
// checks that, and the other laws, on a join of your own. When results do not come, see [Join.Watch] and
// docs/troubleshooting.md.
package join
