// Package streamjoin is the root of a library that joins two streams of events by key and time. It has no code;
// start with package join.
//
// A join is a window, which says which events of a key may meet, and a rule, which says what comes of them.
// This one finds the orders that were not paid within 15 minutes. The Example below has all of it.
//
//	rule := join.Anti[Step](func(_ join.At[string], order Step) Step { return order })
//	unpaid := join.Must(join.New(window.Interval{Upper: 15 * time.Minute}, rule, nil))
//	for order, err := range unpaid.Run(ctx, join.Slice(orders, Step.stamp), join.Slice(payments, Step.stamp)) {
//		...
//	}
//
// Whatever the order of arrival, the results are those of a batch join of the accepted events. Every
// other event comes back to the caller with a verdict that says why.
//
// To write a join:
//
//   - [github.com/streamjoin/streamjoin/join] has the Join, its rules, pipelines and checkpoints.
//   - [github.com/streamjoin/streamjoin/join/jsonl] reads and writes a pipeline's files.
//   - [github.com/streamjoin/streamjoin/window] has event time and the windows.
//   - [github.com/streamjoin/streamjoin/watermark] tracks how far time has come, and says which events are late.
//
// To run it across machines, and watch it:
//
//   - [github.com/streamjoin/streamjoin/join/kafkajoin] runs it in a Kafka consumer group.
//   - [github.com/streamjoin/streamjoin/join/flowjoin] runs it in a YTsaurus Flow companion.
//   - [github.com/streamjoin/streamjoin/join/promjoin] exports its counts to Prometheus.
//
// To keep its state:
//
//   - [github.com/streamjoin/streamjoin/state/boltstate] has checkpoints in a local file.
//   - [github.com/streamjoin/streamjoin/state/pebblestate] holds state that is larger than memory.
//   - [github.com/streamjoin/streamjoin/state/ytstate] has checkpoints in a YTsaurus table.
//   - [github.com/streamjoin/streamjoin/state/codec] and [github.com/streamjoin/streamjoin/state/protocodec]
//     store types that need help, such as protobuf messages.
//   - [github.com/streamjoin/streamjoin/state] has the interfaces for a store or a backend of your own.
//
// [github.com/streamjoin/streamjoin/join/jointest] and [github.com/streamjoin/streamjoin/state/statetest]
// test a join, window, store or backend of your own.
package streamjoin
