package service

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/join/promjoin/promkafka"
)

// ServeMetrics serves the figures of the worker and of the process, and its health, until stop is called.
// It does nothing without -metrics.
func (f *Flags) ServeMetrics(worker *kafkajoin.Worker, log io.Writer) (stop func(), err error) {
	if f.Metrics == "" {
		return func() {}, nil
	}
	registry := prometheus.NewRegistry()
	if err := registry.Register(promkafka.NewCollector(f.Group, worker.Stats)); err != nil {
		return nil, fmt.Errorf("-metrics: %w", err)
	}
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		health := worker.Health()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if !health.Ready() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, health)
	})

	listener, err := net.Listen("tcp", f.Metrics)
	if err != nil {
		return nil, fmt.Errorf("-metrics: %w", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	// If the server fails the join should go on, and Prometheus will show it as down.
	go func() { _ = server.Serve(listener) }()
	fmt.Fprintf(log, "metrics: http://%s/metrics\n", listener.Addr())
	return func() { _ = server.Close() }, nil
}
