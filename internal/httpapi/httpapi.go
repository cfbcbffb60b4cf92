// Package httpapi serves the management API, with RabbitMQ's routes and documents.
package httpapi

import (
	"encoding/json"
	"errors"
	"log/slog"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/auth"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/report"
)

const maxBodySize = 64 << 10

// Server answers 503 until it is connected to its node.
type Server struct {
	log      *slog.Logger
	reporter atomic.Pointer[report.Reporter]
}

// New makes the API's handler.
func New(log *slog.Logger) *Server { return &Server{log: log} }

// Connect gives the server its node.
func (s *Server) Connect(reporter *report.Reporter) { s.reporter.Store(reporter) }

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	reporter := s.reporter.Load()
	if reporter == nil {
		refuse(w, report.ErrUnavailable)
		return
	}
	if !authenticate(w, request, reporter) {
		return
	}
	method, answer := find(w, request, reporter)
	if answer == nil {
		refuse(w, report.ErrNotFound)
		return
	}
	if request.Method != method && (request.Method != http.MethodHead || method != http.MethodGet) {
		w.Header().Set("Allow", method)
		write(w, http.StatusMethodNotAllowed, management.Error{Error: "method_not_allowed", Reason: "This route takes only " + method})
		return
	}
	document, err := answer()
	if err != nil {
		refuse(w, err)
		return
	}
	write(w, http.StatusOK, document)
}

func authenticate(w http.ResponseWriter, request *http.Request, reporter *report.Reporter) bool {
	user, password, given := request.BasicAuth()
	if !given {
		w.Header().Set("WWW-Authenticate", `Basic realm="Warren"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	hash, err := reporter.Hash(user)
	if err != nil {
		refuse(w, err)
		return false
	}
	from, _ := netip.ParseAddrPort(request.RemoteAddr) // the zero address is no loopback
	if err := auth.Check(user, password, hash, from.Addr()); err != nil {
		write(w, http.StatusUnauthorized, management.Error{Error: "not_authorized", Reason: err.Error()})
		return false
	}
	return true
}

// find routes by hand: http.ServeMux reads a segment that is only %2F, the default vhost, as a trailing slash.
func find(w http.ResponseWriter, request *http.Request, reporter *report.Reporter) (method string, answer func() (any, error)) {
	path, inAPI := strings.CutPrefix(request.URL.EscapedPath(), "/api/")
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i := range segments {
		segments[i], _ = url.PathUnescape(segments[i]) // an escaped path is valid
	}
	switch ctx, route, names := request.Context(), segments[0], segments[1:]; {
	case !inAPI:
	case route == "overview" && len(names) == 0:
		return http.MethodGet, func() (any, error) { return reporter.Overview(ctx) }
	case route == "nodes" && len(names) == 0:
		return http.MethodGet, func() (any, error) { return reporter.Nodes(ctx) }
	case route == "queues" && len(names) == 0:
		return http.MethodGet, func() (any, error) { return reporter.Queues(ctx, "") }
	case route == "queues" && len(names) == 1:
		return http.MethodGet, func() (any, error) { return reporter.Queues(ctx, names[0]) }
	case route == "queues" && len(names) == 2:
		return http.MethodGet, func() (any, error) { return reporter.Queue(ctx, names[0], names[1]) }
	case route == "warren" && len(names) == 4 && names[0] == "queues" && names[3] == "promote":
		return http.MethodPost, func() (any, error) {
			var body management.Promote
			if err := read(w, request, &body); err != nil {
				return nil, err
			}
			return reporter.Promote(ctx, names[1], names[2], body.AcceptLoss)
		}
	}
	return "", nil
}

// read insists on JSON's content type, which no other site's page can send with a browser's stored login.
func read(w http.ResponseWriter, request *http.Request, body any) error {
	if kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); kind != "application/json" {
		return report.Refusal("the body must be of type application/json")
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxBodySize))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return report.Refusal("cannot read the body: " + err.Error())
	}
	return nil
}

func refuse(w http.ResponseWriter, err error) {
	switch _, refused := errors.AsType[report.Refusal](err); {
	case refused:
		write(w, http.StatusBadRequest, management.Error{Error: "bad_request", Reason: err.Error()})
	case errors.Is(err, report.ErrNotFound):
		write(w, http.StatusNotFound, management.Error{Error: "Object Not Found", Reason: "Not Found"})
	default:
		write(w, http.StatusServiceUnavailable, management.Error{Error: "unavailable", Reason: err.Error()})
	}
}

func write(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // the client has gone
}
