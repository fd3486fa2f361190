package main

import (
	"encoding/json"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// An Order is placed by a customer, in a currency.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Currency string `json:"currency"`
	At       *int64 `json:"at"`
}

// A Payment is for one order.
type Payment struct {
	ID    string `json:"id"`
	Order string `json:"order"`
	At    *int64 `json:"at"`
}

// A Customer is a change of the table of customers.
type Customer struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

// A Rate holds for a currency from its time on.
type Rate struct {
	Currency string `json:"currency"`
	Rate     int64  `json:"rate"`
	At       *int64 `json:"at"`
}

// A Status is an order, with what the joins have found for it so far.
type Status struct {
	Order   Order
	Paid    bool
	Payment string
	Name    string
	Rate    int64
}

// The pipeline's inputs and outputs.
type (
	Orders    = join.Input[string, Order]
	Payments  = join.Input[string, Payment]
	Customers = join.Input[string, Customer]
	Rates     = join.Input[string, Rate]
	Statuses  = join.Input[string, Status]
)

func (o Order) stamp() (string, window.Time)    { return o.ID, timeOf(o.At) }
func (p Payment) stamp() (string, window.Time)  { return p.Order, timeOf(p.At) }
func (c Customer) stamp() (string, window.Time) { return c.ID, window.Min } // a Lookup's table needs no times
func (r Rate) stamp() (string, window.Time)     { return r.Currency, timeOf(r.At) }

// timeOf reads Unix milliseconds. A row that has none is rejected, and not dated 1970.
func timeOf(millis *int64) window.Time {
	if millis == nil {
		return window.Min
	}
	return window.UnixMilli(*millis)
}

// MarshalJSON gives the form of a result.
func (s Status) MarshalJSON() ([]byte, error) {
	type unpaid struct {
		ID string `json:"id"`
	}
	type paid struct {
		ID      string `json:"id"`
		Payment string `json:"payment"`
		Name    string `json:"name"`
		Rate    int64  `json:"rate"`
	}
	if !s.Paid {
		return json.Marshal(unpaid{s.Order.ID})
	}
	return json.Marshal(paid{s.Order.ID, s.Payment, s.Name, s.Rate})
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
