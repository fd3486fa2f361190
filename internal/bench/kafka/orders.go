package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
)

// The input of examples/orders is JSON, as its README describes. A second of a run is a minute of event time, so that
// the wait of 15 minutes ends within it. Times here are milliseconds.
const (
	speedUp         = 60
	ordersPerSecond = 5000 // of a run
	customerCount   = 20_000
	currencyCount   = 32
	rateEvery       = 10_000
	paymentWait     = 15 * 60_000
	ordersDisorder  = 10_000
)

// An outcome is a result of examples/orders. One that is unpaid has only an ID.
type outcome struct {
	ID, Payment, Name string
	Rate              int64
}

// ordersInput returns orders, nine in ten of which are paid within 16 minutes, and their customers and rates. Each
// record has its own id as its key, so payments do not lie with their orders. No order has two payments, since the join
// of Kafka Streams cannot take only the first.
func ordersInput(span time.Duration, oneIn uint64) *input {
	type arriving struct {
		record
		arrival int64
	}
	var events []arriving
	random, length := rand.New(rand.NewPCG(1, 2)), speedUp*span.Milliseconds()
	start := time.Now().Add(-48 * time.Hour).UnixMilli()
	encode := func(topic uint8, at int64, key, fields string) record {
		return record{topic, at, []byte(key), fmt.Appendf(nil, `{%s,"at":%d}`, fields, at)}
	}
	order := func(at int64, id string, customer, currency int) record {
		return encode(workload.Left, at, id, fmt.Sprintf(`"id":%q,"customer":"c%d","currency":"X%d"`, id,
			customer, currency))
	}
	payment := func(at int64, id, order string) record {
		return encode(workload.Right, at, id, fmt.Sprintf(`"id":%q,"order":%q`, id, order))
	}
	rate := func(at int64, currency string, rate int64) record {
		return encode(rates, at, currency, fmt.Sprintf(`"currency":%q,"rate":%d`, currency, rate))
	}
	add := func(r record) { events = append(events, arriving{r, r.time + random.Int64N(ordersDisorder)}) }
	for c := range customerCount {
		r := encode(customers, start-1, fmt.Sprint("c", c), fmt.Sprintf(`"id":"c%d","name":"Customer %d"`, c, c))
		events = append(events, arriving{r, r.time})
	}
	for n := range length/rateEvery + 1 {
		for c := range int64(currencyCount) {
			add(rate(start+n*rateEvery, fmt.Sprint("X", c), 1+n*currencyCount+c))
		}
	}
	want := &comparison{want: map[string]outcome{}}
	for i, n := int64(0), span.Milliseconds()*ordersPerSecond/1000/int64(oneIn); i < n; i++ {
		at, customer, currency := start+i*length/n, random.IntN(customerCount), random.IntN(currencyCount)
		o := outcome{ID: fmt.Sprintf("o%016x", random.Uint64())}
		add(order(at, o.ID, customer, currency))
		if delay := random.Int64N(16 * 60_000); random.IntN(10) > 0 && at+delay < start+length {
			id := fmt.Sprintf("p%016x", random.Uint64())
			add(payment(at+delay, id, o.ID))
			if delay <= paymentWait {
				o.Payment, o.Name = id, fmt.Sprint("Customer ", customer)
				o.Rate = 1 + (at-start)/rateEvery*currencyCount + int64(currency)
			}
		}
		want.want[o.ID] = o
	}
	slices.SortStableFunc(events, func(a, b arriving) int { return cmp.Compare(a.arrival, b.arrival) })

	in := &input{name: "orders", events: len(events), compare: want}
	in.record = func(i int) record { return events[i].record }
	for i, e := range events {
		if due := time.Duration(e.arrival-start) * time.Millisecond / speedUp; i%250 == 0 || i == len(events)-1 {
			in.batches = append(in.batches, batch{due, i + 1})
		}
	}
	in.closer = func(topic uint8, n uint64) record {
		end, id := start+length+2*paymentWait, fmt.Sprint("closer", n)
		return [...]record{order(end, id, 0, 0), payment(end, id, "no"+id), rate(end, id, 1)}[topic]
	}
	in.want.Count = uint64(len(want.want))
	in.add = func(sum *workload.Sum, _, value []byte) {
		sum.Count++
		want.add(value)
	}
	return in
}

// A comparison holds a run's results beside those that the orders must have.
type comparison struct {
	want map[string]outcome
	mu   sync.Mutex
	got  [][]byte
}

func (c *comparison) add(value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.got = append(c.got, value)
}

// differences counts the results that are not right by what is wrong with them, and forgets all results.
func (c *comparison) differences() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts, seen := map[string]int{}, map[string]bool{}
	for _, value := range c.got {
		var got outcome
		err := json.Unmarshal(value, &got)
		switch want, known := c.want[got.ID]; {
		case err != nil || !known:
			counts["unknown"]++
		case got.Payment == "" && want.Payment != "":
			counts["falsely_unpaid"]++
		case got.Payment != want.Payment:
			counts["wrong_payment"]++
		case got.Name != want.Name:
			counts["wrong_name"]++
		case got.Rate != want.Rate:
			counts["wrong_rate"]++
		}
		if seen[got.ID] {
			counts["repeated"]++
		}
		seen[got.ID] = true
	}
	for id := range c.want {
		if !seen[id] {
			counts["missing"]++
		}
	}
	c.got = nil
	return counts
}
