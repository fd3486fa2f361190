package main

import (
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// pipeline describes the whole job. It is given slices in the tests, files in a backfill and topics in production.
func pipeline(orders Orders, payments Payments, customers Customers, rates Rates) (paid, unpaid Statuses) {
	pay := join.Must(join.New(window.First{Upper: 15 * time.Minute},
		join.LeftOuter(func(_ join.At[string], o Order, p *Payment) Status {
			return Status{Order: o, Paid: p != nil, Payment: orZero(p).ID}
		}), &join.Options{Name: "pay"}))
	name := join.Must(join.New(window.Lookup{},
		join.LeftOuter(func(_ join.At[string], s Status, c *Customer) Status {
			s.Name = orZero(c).Name
			return s
		}).Deletes(func(c Customer) bool { return c.Deleted }), &join.Options{Name: "name"}))
	price := join.Must(join.New(window.AsOf{Tolerance: 24 * time.Hour},
		join.LeftOuter(func(_ join.At[string], s Status, r *Rate) Status {
			s.Rate = orZero(r).Rate
			return s
		}), &join.Options{Name: "price"}))

	status := join.Results(pay, orders, payments, byCustomer).Shared()
	named := join.Results(name, status.Where(func(s Status) bool { return s.Paid }), customers, byCurrency)
	unpaid = status.Where(func(s Status) bool { return !s.Paid }).KeyBy(orderID)
	return join.Results(price, named, rates, byOrder), unpaid
}

// Each join's result has the time of its order, and these give it its next key.
func byCustomer(at join.At[string], s Status) (string, window.Time) { return s.Order.Customer, at.Time }
func byCurrency(at join.At[string], s Status) (string, window.Time) { return s.Order.Currency, at.Time }
func byOrder(at join.At[string], s Status) (string, window.Time)    { return s.Order.ID, at.Time }
func orderID(s Status) string                                       { return s.Order.ID }
