// Package metric turns a list of metrics, each with a function that reads it from some Stats, into a
// Prometheus collector. Packages promjoin and promkafka hold the lists.
package metric

import (
	"errors"
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// A Put exports one value of a metric, with the values of its labels.
type Put func(value float64, labels ...string)

// A Metric is read from Stats of the type S.
type Metric[S any] struct {
	Name   string
	Type   prometheus.ValueType
	Labels []string
	Help   string
	Read   func(*S, Put)
}

type collector[S any] struct {
	stats   func() S
	metrics []Metric[S]
	descs   []*prometheus.Desc // of each metric
}

// NewCollector returns the collector of the metrics, each of which also has the label join with the value name.
// It calls stats once for each scrape, so that all values are from one moment.
func NewCollector[S any](name string, stats func() S, metrics []Metric[S]) prometheus.Collector {
	switch {
	case name == "": // Prometheus takes an empty label for a missing one
		return invalid{errors.New("promjoin: the join's name is empty")}
	case stats == nil:
		return invalid{errors.New("promjoin: the function that gives the Stats is nil")}
	}
	c := &collector[S]{stats: stats, metrics: metrics}
	for _, m := range metrics {
		c.descs = append(c.descs, prometheus.NewDesc(m.Name, m.Help, m.Labels, prometheus.Labels{"join": name}))
	}
	return c
}

func (c *collector[S]) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector[S]) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	for i, m := range c.metrics {
		m.Read(&stats, func(value float64, labels ...string) {
			sample, err := prometheus.NewConstMetric(c.descs[i], m.Type, value, labels...)
			if err != nil {
				sample = prometheus.NewInvalidMetric(c.descs[i], err)
			}
			out <- sample
		})
	}
}

// An invalid collector makes Register fail with its error.
type invalid struct{ err error }

func (c invalid) Describe(out chan<- *prometheus.Desc) { out <- prometheus.NewInvalidDesc(c.err) }

func (c invalid) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(c.err), c.err)
}

// Seconds returns a watermark in Unix seconds. The ends of time become infinities, so that an alert on the
// watermark's age fires for a join that has none yet, and does not for one that has finished.
func Seconds(t window.Time) float64 {
	switch t {
	case window.Min:
		return math.Inf(-1)
	case window.Max:
		return math.Inf(1)
	}
	return float64(t/1e9) + float64(t%1e9)/1e9
}

// PutVerdicts exports each count, with the side and the verdict as its labels.
func PutVerdicts(put Put, side window.Side, v join.Verdicts) {
	put(float64(v.Accepted), side.String(), join.Accepted.String())
	put(float64(v.Late), side.String(), join.Late.String())
	put(float64(v.Future), side.String(), join.Future.String())
	put(float64(v.Outside), side.String(), join.Outside.String())
	put(float64(v.Overflow), side.String(), join.Overflow.String())
}
