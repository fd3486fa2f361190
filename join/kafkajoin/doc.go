// Package kafkajoin runs a join on Kafka topics, exactly once, in as many processes as you start.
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
// A [Worker] is one member of a consumer group. The group gives it partition numbers, and it joins partition n of
// every input topic in a goroutine and a [join.Runner] of their own. So the inputs must have equally many
// partitions, and their producers must send the events of one key to the same number.
//
// At each commit, one Kafka transaction holds a partition's results, its rejected records, the changes of its
// state and its offsets. The state goes to a compacted topic, the changelog, from which the partition's next
// owner restores it. Read the results with the isolation level read_committed, or you will also see those of
// transactions that were aborted and done again.
//
// It needs brokers of version 3.9 or later. docs/kafka.md is the manual.
package kafkajoin
