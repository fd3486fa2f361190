package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/jsonl"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
)

// onKafka returns a worker that runs the pipeline on the topics whose names begin with prefix.
func onKafka(config kafkajoin.Config, prefix string) (*kafkajoin.Worker, error) {
	paid, unpaid := pipeline(
		kafkajoin.From(kafkajoin.DecodeJSON(Order.stamp), prefix+"orders"),
		kafkajoin.From(kafkajoin.DecodeJSON(Payment.stamp), prefix+"payments"),
		kafkajoin.From(kafkajoin.DecodeJSONTable(Customer{Deleted: true}), prefix+"customers"),
		kafkajoin.From(kafkajoin.DecodeJSON(Rate.stamp), prefix+"rates"))
	encode := kafkajoin.EncodeJSON[Status](func(orderID string) string { return orderID })
	return kafkajoin.NewPipeline(config,
		kafkajoin.Write(paid, kafkajoin.To(encode, prefix+"paid")),
		kafkajoin.Write(unpaid, kafkajoin.To(encode, prefix+"unpaid")))
}

// onFiles runs the pipeline from one directory to another. With a directory for its state, it may be killed and run
// again.
func onFiles(ctx context.Context, c config) (err error) {
	opts := &join.RunOptions{CommitInterval: c.Commit}
	if c.state != "" {
		db, failure := pebblestate.Open(c.state, nil)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		opts.Backend = db
	}
	paid, unpaid := pipeline(
		jsonl.From(filepath.Join(c.files, "orders.jsonl"), Order.stamp).Disorder(c.Delay),
		jsonl.From(filepath.Join(c.files, "payments.jsonl"), Payment.stamp).Disorder(c.Delay),
		jsonl.From(filepath.Join(c.files, "customers.jsonl"), Customer.stamp),
		jsonl.From(filepath.Join(c.files, "rates.jsonl"), Rate.stamp).Disorder(c.Delay))
	return join.Run(ctx, opts,
		jsonl.To(paid, filepath.Join(c.out, "paid.jsonl")), jsonl.To(unpaid, filepath.Join(c.out, "unpaid.jsonl")))
}

// rows are the inputs of a run in memory, in any order of time.
type rows struct {
	orders    []Order
	payments  []Payment
	customers []Customer
	rates     []Rate
}

// onSlices runs the pipeline in memory, and prints each result after the name of its output.
func onSlices(ctx context.Context, in rows, w io.Writer) error {
	paid, unpaid := pipeline(join.Slice(in.orders, Order.stamp), join.Slice(in.payments, Payment.stamp),
		join.Slice(in.customers, Customer.stamp), join.Slice(in.rates, Rate.stamp))
	printer := func(name string) join.Sink[Status] {
		return join.Sink[Status]{Name: name, Write: func(s Status) error {
			line, err := json.Marshal(s)
			if err == nil {
				_, err = fmt.Fprintf(w, "%s %s\n", name, line)
			}
			return err
		}}
	}
	return join.Run(ctx, nil, join.To(paid, printer("paid")), join.To(unpaid, printer("unpaid")))
}
