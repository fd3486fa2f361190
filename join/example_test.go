package join_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

type Trade struct {
	Symbol       string
	Unix, Shares int64
}

type Quote struct {
	Symbol      string
	Unix, Price int64
}

// Each trade is priced at the latest quote for its symbol.
func Example() {
	trades := join.Slice([]Trade{{"ACME", 2, 50}, {"ACME", 7, 20}},
		func(t Trade) (string, window.Time) { return t.Symbol, window.Unix(t.Unix) })
	quotes := join.Slice([]Quote{{"ACME", 1, 100}, {"ACME", 5, 101}, {"ACME", 9, 99}},
		func(q Quote) (string, window.Time) { return q.Symbol, window.Unix(q.Unix) })

	price := join.Inner(func(_ join.At[string], t Trade, q Quote) string {
		return fmt.Sprintf("%d %s at $%d", t.Shares, t.Symbol, q.Price)
	})
	j := join.Must(join.New(window.AsOf{Tolerance: time.Minute}, price, nil))

	for line, err := range j.Run(context.Background(), trades, quotes) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line)
	}
	// Output:
	// 50 ACME at $100
	// 20 ACME at $101
}
