package httpapi

import (
	"net/http"
	"strings"

	"github.com/warrenmq/warren/internal/admin/report"
)

// Scrapes say where the metrics are, and who may see which.
type Scrapes struct {
	// Path stands for /metrics on the metrics ports.
	Path string
	// PerObject gives /metrics the series of /metrics/per-object.
	PerObject bool
	NeedLogin bool
}

// Metrics is the handler of the metrics ports. As on RabbitMQ, those need no login by default.
func (s *Server) Metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, "/health/") {
			s.ServeHTTP(w, request)
		} else {
			s.answer(w, request, onMetricsPort)
		}
	})
}

func onMetricsPort(c *call) (any, error) {
	if c.Node == nil {
		return nil, report.ErrUnavailable
	}
	kind, found := strings.CutPrefix(strings.TrimSuffix(c.request.URL.Path, "/")+"/", c.Scrapes.Path+"/")
	if !found {
		return nil, report.ErrNotFound
	}
	if kind == "" && c.Scrapes.PerObject {
		kind = "per-object"
	}
	return c.scrape(kind, c.Scrapes.NeedLogin)
}

// sums serves /metrics on the API's port, where nothing names a queue without a login.
func sums(c *call) (any, error) {
	if c.Node == nil {
		return nil, report.ErrUnavailable
	}
	if _, _, given := c.request.BasicAuth(); given && c.Scrapes.PerObject {
		return c.scrape("per-object", true)
	}
	return c.scrape("", c.Scrapes.NeedLogin)
}

func (c *call) scrape(kind string, needsLogin bool) (any, error) {
	if needsLogin {
		if err := c.logIn(); err != nil {
			return nil, err
		}
		if err := c.authorise(monitor); err != nil {
			return nil, err
		}
	}
	request := c.request.Clone(c.request.Context())
	request.URL.Path = "/metrics/" + kind
	c.Metrics.ServeHTTP(c.w, request)
	return written{}, nil
}
