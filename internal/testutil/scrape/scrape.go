// Package scrape shows tests what Prometheus would read from a registry.
package scrape

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Samples returns the lines of the registry's page that start with prefix, or else the error that the page shows.
func Samples(registry prometheus.Gatherer, prefix string) string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page,
		httptest.NewRequest(http.MethodGet, "/metrics", nil))
	var samples strings.Builder
	for line := range strings.Lines(page.Body.String()) {
		if page.Code != http.StatusOK || strings.HasPrefix(line, prefix) {
			samples.WriteString(line)
		}
	}
	return samples.String()
}
