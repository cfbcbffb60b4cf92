// Package metrics gives a node's counts to Prometheus, under RabbitMQ's names where those exist.
// A node gives only its own share, since dashboards sum over nodes. The series named warren_cluster_
// are the exception: every node gives the whole cluster's number.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// Metrics holds what is observed as it happens. The rest is asked for at each scrape.
type Metrics struct {
	syncs   prometheus.Histogram
	lasting *prometheus.Registry
}

// New makes a node's Metrics.
func New() *Metrics {
	m := &Metrics{lasting: prometheus.NewRegistry(), syncs: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "warren_journal_sync_seconds", Help: "How long each write and sync of the journal took.", Buckets: prometheus.ExponentialBuckets(0.0001, 2, 17),
	})}
	m.lasting.MustRegister(m.syncs, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// ObserveSync is for store.Options.
func (m *Metrics) ObserveSync(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// CountDroppedLogLines adds a count that a stalled log cannot give itself.
func (m *Metrics) CountDroppedLogLines(count func() uint64) {
	m.lasting.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "warren_log_lines_dropped_total", Help: "Log lines that standard error did not take.",
	}, func() float64 { return float64(count()) }))
}
