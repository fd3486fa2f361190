// Package kafkajoin runs a join, or a pipeline of joins, on Kafka topics, exactly once, in as many processes as you
// start.
//
//	worker, err := kafkajoin.New(j,
//		kafkajoin.From(kafkajoin.DecodeJSON(stampOrder), "orders"),
//		kafkajoin.From(kafkajoin.DecodeJSON(stampPayment), "payments"),
//		kafkajoin.To(kafkajoin.EncodeJSON[Paid](orderID), "paid"),
//		kafkajoin.Config{Brokers: brokers, Group: "paid", Disorder: time.Minute, Rejects: "paid-rejects"})
//	if err != nil {
//		return err
//	}
//	return worker.Run(ctx)
//
// An input may be another join's [join.Results]. [NewPipeline] takes several outputs, each from [Write].
//
// A [Worker] is one member of a consumer group. The group's work is split into tasks, each of which reads some
// partitions and owns some keys. Keys may lie in any partition: an event whose key another task owns is forwarded to
// it, through a topic that the Worker creates. A table's topic is loaded before the streams.
//
// At each commit, one Kafka transaction holds a task's results, its rejected and forwarded records, the changes of its
// state and its offsets. The state goes to a compacted topic, the changelog, from which the task's next owner restores
// it. Read the results with the isolation level read_committed, or you will also see those of transactions that were
// aborted and done again.
//
// It needs brokers of version 3.9 or later. docs/kafka.md is the manual.
package kafkajoin
