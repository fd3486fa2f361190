package promjoin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/internal/testutil/scrape"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/promjoin"
	"github.com/streamjoin/streamjoin/window"
)

func Example() {
	var latest promjoin.Latest
	registry := prometheus.NewRegistry() // A service would serve it with promhttp.HandlerFor.
	registry.MustRegister(promjoin.NewCollector("paid", latest.Stats))

	rule := join.Inner(func(_ join.At[string], price, payment int) int { return price - payment })
	j := join.Must(join.New(window.Interval{Upper: time.Minute}, rule, nil))
	runner := join.NewRunner(j, func(context.Context, join.At[string], int) error { return nil })

	err := runner.Push(context.Background(), []join.Event[int, int, string]{
		{Side: window.Left, Key: "order 1", Time: window.Unix(100), Left: 30},
		{Side: window.Right, Key: "order 1", Time: window.Unix(110), Right: 30},
	})
	if err != nil {
		log.Fatal(err)
	}
	latest.Set(runner.Stats()) // on the Runner's goroutine

	fmt.Print(scrape.Samples(registry, "streamjoin_r"), scrape.Samples(registry, "streamjoin_watermark"))
	// Output:
	// streamjoin_results_total{join="paid"} 1
	// streamjoin_rows{join="paid"} 2
	// streamjoin_watermark_timestamp_seconds{join="paid"} -Inf
}
