// Package promjoin exports a join's [join.Stats] to Prometheus.
//
//	var latest promjoin.Latest
//	prometheus.MustRegister(promjoin.NewCollector("paid", latest.Stats))
//	for batch := range batches {
//		err := runner.Push(ctx, batch)
//		// ...
//		latest.Set(runner.Stats())
//	}
//
// For a join in Join.Run, pass the Stats method of its Monitor. For a join on Kafka use the package promkafka,
// which is apart so that this one links no Kafka client.
//
// Every metric has the label join. Watermarks are in Unix seconds: -Inf before the first, and +Inf after a drain.
//
//	streamjoin_events_total{side,verdict}                events, by what became of them
//	streamjoin_results_total                             results emitted
//	streamjoin_keys, _rows, _timers                      the state that is held
//	streamjoin_watermark_timestamp_seconds               the join's watermark
//	streamjoin_input_watermark_timestamp_seconds{side}   each input's; the lower one holds the join's back
//	streamjoin_output_watermark_timestamp_seconds        the watermark of the results
package promjoin

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/promjoin/internal/metric"
	"github.com/streamjoin/streamjoin/window"
)

// NewCollector returns a collector that calls stats once for each scrape. name is the value of the label join, and
// must differ between the joins, or the shards of one, in a registry. If it is empty or stats is nil, Register fails.
//
// A scrape runs on a goroutine of its own, and a Runner may be used by only one. So never pass a Runner's
// own Stats method: pass that of a [Latest].
func NewCollector(name string, stats func() join.Stats) prometheus.Collector {
	return metric.NewCollector(name, stats, metrics())
}

// A Latest carries Stats from a Runner's goroutine to those of scrapes. The zero Latest is ready for use.
// It must not be copied once it is in use.
type Latest struct {
	mu    sync.Mutex
	stats join.Stats
	isSet bool
}

// Set replaces the Stats. It allocates nothing, so it may follow every call of the Runner.
func (l *Latest) Set(stats join.Stats) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stats, l.isSet = stats, true
}

// Stats returns what was last set. Before that, it returns the Stats of a new Runner.
func (l *Latest) Stats() join.Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isSet {
		none := join.InputStats{Watermark: window.Min}
		return join.Stats{Left: none, Right: none, Watermark: window.Min, OutputWatermark: window.Min}
	}
	return l.stats
}

func metrics() []metric.Metric[join.Stats] {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	return []metric.Metric[join.Stats]{{
		Name: "streamjoin_events_total", Type: counter, Labels: []string{"side", "verdict"},
		Help: "Events, by what became of them.",
		Read: func(s *join.Stats, put metric.Put) {
			metric.PutVerdicts(put, window.Left, s.Left.Verdicts)
			metric.PutVerdicts(put, window.Right, s.Right.Verdicts)
		},
	}, {
		Name: "streamjoin_results_total", Type: counter, Help: "Results emitted.",
		Read: func(s *join.Stats, put metric.Put) { put(float64(s.Results)) },
	}, {
		Name: "streamjoin_keys", Type: gauge, Help: "Keys in the state.",
		Read: func(s *join.Stats, put metric.Put) { put(float64(s.Keys)) },
	}, {
		Name: "streamjoin_rows", Type: gauge, Help: "Rows in the state.",
		Read: func(s *join.Stats, put metric.Put) { put(float64(s.Rows)) },
	}, {
		Name: "streamjoin_timers", Type: gauge, Help: "Timers that are pending.",
		Read: func(s *join.Stats, put metric.Put) { put(float64(s.Timers)) },
	}, {
		Name: "streamjoin_watermark_timestamp_seconds", Type: gauge, Help: "The join's watermark, in Unix seconds.",
		Read: func(s *join.Stats, put metric.Put) { put(metric.Seconds(s.Watermark)) },
	}, {
		Name: "streamjoin_input_watermark_timestamp_seconds", Type: gauge, Labels: []string{"side"},
		Help: "An input's watermark, in Unix seconds.",
		Read: func(s *join.Stats, put metric.Put) {
			put(metric.Seconds(s.Left.Watermark), window.Left.String())
			put(metric.Seconds(s.Right.Watermark), window.Right.String())
		},
	}, {
		Name: "streamjoin_output_watermark_timestamp_seconds", Type: gauge,
		Help: "The watermark of the results, in Unix seconds.",
		Read: func(s *join.Stats, put metric.Put) { put(metric.Seconds(s.OutputWatermark)) },
	}}
}
