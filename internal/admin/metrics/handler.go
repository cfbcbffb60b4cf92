package metrics

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warrenmq/warren/internal/admin/report"
)

const (
	// maxScrapes run at one time on each endpoint. Further ones wait for turnPatience.
	maxScrapes   = 2
	turnPatience = 5 * time.Second
)

// An endpoint is RabbitMQ's word for one of the three pages.
type endpoint string

const (
	aggregated endpoint = "aggregated"
	perObject  endpoint = "per-object"
	detailed   endpoint = "detailed"
)

var endpoints = map[string]endpoint{"/metrics": aggregated, "/metrics/per-object": perObject, "/metrics/detailed": detailed}

type handler struct {
	*Metrics
	reporter     *report.Reporter
	certificates map[string]func() time.Time
	// Each endpoint has its own turns, so that slow readers of a long page do not hold up the one that alerts need.
	turns map[endpoint]chan struct{}
}

// Handler serves /metrics and the paths below it. Certificates tell when those of each TLS listener expire.
func (m *Metrics) Handler(reporter *report.Reporter, certificates map[string]func() time.Time) http.Handler {
	h := &handler{m, reporter, certificates, map[endpoint]chan struct{}{}}
	for _, page := range endpoints {
		h.turns[page] = make(chan struct{}, maxScrapes)
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	page, found := endpoints[strings.TrimSuffix(request.URL.Path, "/")]
	if !found {
		http.NotFound(w, request)
		return
	}
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "this route takes only GET", http.StatusMethodNotAllowed)
		return
	}
	select {
	case h.turns[page] <- struct{}{}:
		defer func() { <-h.turns[page] }()
		h.serve(w, request, page)
	case <-time.After(turnPatience):
		http.Error(w, "too many scrapes are under way", http.StatusServiceUnavailable)
	case <-request.Context().Done():
		http.Error(w, "the scrape ended before its turn", http.StatusServiceUnavailable)
	}
}

func (h *handler) serve(w http.ResponseWriter, request *http.Request, page endpoint) {
	s := &scrape{endpoint: page, families: families, certificates: h.certificates}
	registry := prometheus.NewRegistry()
	sources := prometheus.Gatherers{registry, h.lasting}
	switch page {
	case aggregated:
		s.families = summedFamilies
	case detailed:
		query := request.URL.Query()
		s.families, s.vhosts, sources = familiesNamed(query["family"]), query["vhost"], sources[:1]
	}
	if err := s.read(h.reporter); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	registry.MustRegister(s)
	promhttp.HandlerFor(sources, promhttp.HandlerOpts{}).ServeHTTP(w, request)
}
