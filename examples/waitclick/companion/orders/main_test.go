package main

import (
	"slices"
	"testing"

	"github.com/streamjoin/streamjoin/join/flowjoin"
)

func TestBalances(t *testing.T) {
	fn, err := newFunction()
	if err != nil {
		t.Fatal(err)
	}
	d := flowjoin.NewDriver[Entry](fn, "order_id")
	d.Parameters = map[string]any{"term": "1h"}
	d.Send("order", 1000, Entry{OrderID: "a", Amount: 70})
	d.Send("order", 1010, Entry{OrderID: "b", Amount: 25})
	d.Send("payment", 1600, Entry{OrderID: "a", Amount: 50})
	d.Advance(5000) // The timer of order b fires, so its payment is late.
	d.Send("payment", 1700, Entry{OrderID: "b", Amount: 25})

	got, err := d.Run(t.Context())
	want := []Entry{{OrderID: "a", Amount: 20}, {OrderID: "b", Amount: 25}}
	if err != nil || !slices.Equal(got, want) || len(d.Rejections()) != 1 {
		t.Errorf("results %v, rejections %v, error %v", got, d.Rejections(), err)
	}
}
