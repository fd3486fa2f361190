package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Order is an event of the workload orders: an order on the left, or a payment for one on the right.
// It takes 96 bytes, not counting its text.
type Order struct {
	ID      string // the key: 36 characters, in the form of a UUID
	Account string // 16 characters
	Time    int64
	Amount  uint64
	Details [5]uint64
	Side    uint8 // Left or Right
}

// Orders generates the orders workload: a million orders, 10 in each millisecond. Nine in ten are paid, and a third of
// those are paid a second time. Some payments come too late for the window. One order in a hundred has one of ten
// hot keys, and the others each have a key of their own, which therefore comes one, two or three times.
func Orders() *Workload[Order] {
	const orders, rate, disorder, hotKeys = 1_000_000, 10, 1_000, 10
	type draft struct {
		id, amount    uint64
		time, arrival int64
		seq           int32
		side          uint8
	}
	r := splitmix(5)
	drafts := make([]draft, 0, 3*orders)
	for i := range int64(orders) {
		id, placed := r.next(), t0+i/rate
		if r.below(100) == 0 {
			id %= hotKeys
		}
		add := func(side uint8, t int64) {
			drafts = append(drafts, draft{id, r.next(), t, t + r.below(disorder), int32(len(drafts)), side})
		}
		add(Left, placed)
		u := r.below(100)
		if u < 90 {
			add(Right, placed+r.below(OrdersUpper+500))
		}
		if u < 30 {
			add(Right, placed+r.below(OrdersUpper+500))
		}
	}
	slices.SortFunc(drafts, func(a, b draft) int {
		return cmp.Or(cmp.Compare(a.arrival, b.arrival), cmp.Compare(a.seq, b.seq))
	})

	w := &Workload[Order]{Name: "orders", Events: make([]Order, len(drafts)), Disorder: disorder, Want: Sum{1839550, 0x0da46f6b9bd2c964}}
	// Each event has its own bytes, laid out in arrival order, as after decoding.
	var text strings.Builder
	text.Grow((36 + 16) * len(drafts))
	format := func(layout string, args ...any) string {
		n, _ := fmt.Fprintf(&text, layout, args...)
		return text.String()[text.Len()-n:]
	}
	for i, d := range drafts {
		hi, lo := mix(d.id+1), mix(d.id+2)
		e := &w.Events[i]
		*e = Order{
			ID:      format("%08x-%04x-%04x-%04x-%012x", hi>>32, hi>>16&0xffff, hi&0xffff, lo>>48, lo&(1<<48-1)),
			Account: format("%016x", mix(d.amount)),
			Time:    d.time, Amount: d.amount, Side: d.side,
		}
		for j := range e.Details {
			e.Details[j] = d.amount >> (j + 1)
		}
		if (i+1)%Batch == 0 {
			w.Watermarks = append(w.Watermarks, d.arrival-disorder)
		}
	}
	return w
}

// A Paid is a result of orders. It has fields from both ends of both rows, so that a join must keep whole rows.
type Paid struct {
	ID, Buyer, Payer string // Payer is empty for an order with no payment
	Ordered, Paid    uint64
}

// Settle makes the result for an order and its payment, which is nil if there is none.
func Settle(order, payment *Order) Paid {
	p := Paid{ID: order.ID, Buyer: order.Account, Ordered: order.Amount + order.Details[4]}
	if payment != nil {
		p.Payer, p.Paid = payment.Account, payment.Amount+payment.Details[4]
	}
	return p
}

// Paid adds a result of orders.
func (s *Sum) Paid(p Paid) {
	h := mix(word(p.ID) + word(p.Buyer))
	h = mix(h + p.Ordered)
	if p.Payer != "" {
		h = mix(h + word(p.Payer))
	}
	s.Count++
	s.Checksum += mix(h + p.Paid)
}
