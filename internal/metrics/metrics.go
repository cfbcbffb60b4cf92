// Package metrics gives a node's counts to Prometheus.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warrenmq/warren/internal/report"
)

// Metrics holds what is observed as it happens. The rest is asked for at each scrape.
type Metrics struct{ syncs prometheus.Histogram }

// New makes a node's Metrics.
func New() *Metrics {
	return &Metrics{syncs: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "warren_journal_sync_seconds", Help: "How long each write and sync of the journal took.", Buckets: prometheus.ExponentialBuckets(0.0001, 2, 17),
	})}
}

// ObserveSync is for store.Options.
func (m *Metrics) ObserveSync(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// Handler serves /metrics and the paths below it.
func (m *Metrics) Handler(*report.Reporter) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.syncs)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
