// Package flowjoin runs any join of package join in YTsaurus Flow, a stream processor. Flow's worker reads the
// streams and hands batches of messages to a Go program of yours, which Flow calls a companion. This package makes the
// function that handles those batches. Flow stores each key's state and timers, and commits them together with the
// results.
//
//	fn, err := flowjoin.New[flow.ExtendedMessage, flow.Timer, flow.OutputCollector](
//		flowjoin.Streams{Left: "hit", Right: "action", Output: "joined_action"},
//		flowjoin.External(flow.OpenExternalState, "/join-state"),
//		flowjoin.Param("wait_for_actions", clickjoin.New))
//	...
//	pipeline.Add(flow.NewBatchComputation("join", fn))
//
// The first argument names the [Streams], and [Union] lets a side have several. The second says where Flow keeps
// the state: see [Internal], [External] and [ExternalColumn]. The third gives the join, either ready made with [Fixed],
// or built from the spec's parameters with [Param] or [Params]. The computation's spec must also declare one timer
// stream.
//
// The join's events and results are structs whose yson tags name the columns of their streams. An event's time is the
// time of its message, and its key is read from the columns of the spec's group_by_schema. The join's watermark is the
// lowest of its inputs' watermarks. Flow counts time in whole seconds, so timers are rounded up and the times of
// results down.
//
// To test a join over time, with its timers, give the function to a [Driver]. [Check] says whether a join and its
// types are fit for Flow. Neither needs the SDK.
//
// Flow may repeat a batch, so a rule's functions may run more than once for an event, and must have no side effects.
// An event that the join does not accept becomes a [Rejection], and does not fail the batch.
//
// The package does not import Flow's SDK, go.ytsaurus.tech/yt/go/flow. It takes the SDK's types as type arguments, so
// you choose the SDK's version, from 0.3.0 on. It has run only against test doubles of the SDK and the worker, which
// were written from their source. It has not been compiled against the SDK itself, or run on a cluster.
//
// The page docs/flow.md in this repository describes the spec, the limits, and what to do when a batch fails.
package flowjoin
