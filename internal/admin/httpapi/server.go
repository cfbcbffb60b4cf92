// Package httpapi serves the management API, with RabbitMQ's routes and documents.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/operator"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// requestTimeout bounds all but an import.
const requestTimeout = 45 * time.Second

var errTooSlow = errors.New("the cluster did not finish in time; the request may still take effect")

// Node is all that the API needs of its node.
type Node struct {
	Reporter *report.Reporter
	Operator *operator.Operator
	// Broker belongs to Loop.
	Broker  *broker.Broker
	Loop    *loop.Real
	Metrics http.Handler
	Scrapes Scrapes
	// Hashing is for new passwords.
	Hashing auth.Algorithm
	// Certificates tell when those of each TLS listener expire.
	Certificates map[string]func() time.Time
}

// Server answers 503 until it is connected to its node.
type Server struct {
	log     *slog.Logger
	node    atomic.Pointer[Node]
	joining atomic.Bool
	// origins keeps another site's page from using a browser's stored login.
	origins http.CrossOriginProtection
}

// New makes a Server.
func New(log *slog.Logger) *Server { return &Server{log: log} }

// Connect gives the server its node.
func (s *Server) Connect(node *Node) { s.node.Store(node) }

// Joining says that the node has read its files, and has yet to find a cluster.
func (s *Server) Joining() { s.joining.Store(true) }

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	s.answer(w, request, (*call).dispatch)
}

func (s *Server) answer(w http.ResponseWriter, request *http.Request, handle handler) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), requestTimeout, errTooSlow)
	defer cancel()
	c := &call{server: s, Node: s.node.Load(), ctx: ctx, w: w, request: request, query: request.URL.Query()}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if answer, err := handle(c); err != nil {
		refuse(w, c.explain(err))
	} else {
		respond(w, answer)
	}
}

func (c *call) dispatch() (any, error) {
	r, allowed := c.find()
	if r != nil && r.needs == anyone {
		return r.handle(c)
	}
	if err := c.logIn(); err != nil {
		return nil, err
	}
	switch {
	case r == nil && len(allowed) > 0:
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, failure{http.StatusMethodNotAllowed, "method_not_allowed", "This route takes only " + strings.Join(allowed, ", ")}
	case r == nil:
		return nil, report.ErrNotFound
	}
	if err := c.server.origins.Check(c.request); err != nil {
		return nil, failure{http.StatusForbidden, "forbidden", err.Error()}
	}
	if err := c.authorise(r.needs); err != nil {
		return nil, err
	}
	for role, name := range c.names {
		// A binding's key is longer once it is escaped.
		if err := definitions.CheckLength("a name in the path", name); err != nil && role != "key" || !utf8.ValidString(name) {
			return nil, report.Refusal("a name in the path is not UTF-8, or is longer than 255 bytes")
		}
	}
	return r.handle(c)
}

// find routes by hand: http.ServeMux reads a segment that is only %2F, the default vhost, as a
// trailing slash. The first route that fits wins. Without one, it returns the methods that the path has.
func (c *call) find() (_ *route, allowed []string) {
	segments := strings.Split(strings.TrimSuffix(c.request.URL.EscapedPath(), "/"), "/")
	for i := range segments {
		segments[i], _ = url.PathUnescape(segments[i]) // an escaped path is valid
	}
	for i := range routes {
		r := &routes[i]
		if !r.fits(segments) {
			continue
		}
		if method := c.request.Method; r.method == method || r.method == "*" || r.method == http.MethodGet && method == http.MethodHead {
			c.names = r.names(segments)
			return r, nil
		}
		if !slices.Contains(allowed, r.method) {
			allowed = append(allowed, r.method)
		}
	}
	return nil, allowed
}

var errNoLogin = failure{http.StatusUnauthorized, "", ""}

func (c *call) logIn() error {
	if c.Node == nil {
		return report.ErrUnavailable
	}
	from, _ := c.request.Context().Value(originKey{}).(origin)
	if t, held := c.request.Context().Value(ticketKey{}).(ticket); held {
		return c.checkTicket(t, from.address)
	}
	name, password, given := c.request.BasicAuth()
	if !given {
		return errNoLogin
	}
	if err := c.Reporter.Read(func(cat *catalog.Catalog) { c.user = cat.User(name) }); err != nil {
		return err
	}
	login, shown := auth.Login{User: name, Password: password, From: from.address}, ""
	if c.user != nil {
		login.Stored, shown = c.user.Password, name
	}
	switch err := c.Broker.Logins.Checker.Check(c.ctx, login); {
	case errors.Is(err, auth.ErrWrong), errors.Is(err, auth.ErrRemote):
		reason := err.Error()
		if errors.Is(err, auth.ErrRemote) && from.doubt != "" {
			reason += ", and " + from.doubt
		}
		c.server.log.Warn("an HTTP login was refused", "client", c.request.RemoteAddr, "user", shown, "reason", reason)
		return failure{http.StatusUnauthorized, "not_authorized", map[error]string{auth.ErrWrong: "Not_Authorized", auth.ErrRemote: "User can only log in via localhost"}[err]}
	case err != nil:
		return context.Cause(c.ctx)
	default:
		return nil
	}
}
