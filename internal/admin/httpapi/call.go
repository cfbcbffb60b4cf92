package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxBodySize is for all but a publish and an import.
const maxBodySize = 1 << 20

// A call is one request. Its Node is nil while that starts, and its user on routes that need no login.
type call struct {
	*Node
	server  *Server
	ctx     context.Context
	w       http.ResponseWriter
	request *http.Request
	query   url.Values
	names   map[string]string
	user    *catalog.User
}

// A handler returns a document, a status alone, a reply, or written if it has answered by itself.
type (
	handler func(*call) (any, error)
	status  int
	reply   struct {
		status   int
		document any
	}
	written struct{}
)

const (
	created   = status(http.StatusCreated)
	noContent = status(http.StatusNoContent)
)

// put is RabbitMQ's answer to a PUT.
func put(existed bool) status {
	if existed {
		return noContent
	}
	return created
}

// A failure is an error with its status and its name.
type failure struct {
	status       int
	name, reason string
}

func (f failure) Error() string { return f.reason }

var errNoVhost = failure{http.StatusNotFound, "not_found", "vhost_not_found"}

func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return report.Refusal(err.Error())
}

func (c *call) vhost() string { return c.names["vhost"] }
func (c *call) name() string  { return c.names["name"] }

func (c *call) asks(parameter string) bool { return c.query.Get(parameter) == "true" }

// readWithin bounds the time and the size of the body, as something reads it.
func (c *call) readWithin(limit int, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	var err error = &http.MaxBytesError{}
	if c.request.ContentLength <= int64(limit) {
		control := http.NewResponseController(c.w)
		_ = control.SetReadDeadline(time.Now().Add(requestTimeout)) // a closed connection fails the read too
		c.request.Body = http.MaxBytesReader(c.w, c.request.Body, int64(limit))
		if data, err = read(); err == nil {
			_ = control.SetReadDeadline(time.Time{})
		}
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, failure{http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("the body is larger than this route's limit of %d bytes", limit)}
	}
	return data, badRequest(err)
}

func (c *call) readBody() ([]byte, error) { return io.ReadAll(c.request.Body) }

// decode reads an empty body as {}.
func (c *call) decode(into any) error { return c.decodeUpTo(maxBodySize, into) }

func (c *call) decodeUpTo(limit int, into any) error {
	data, err := c.readWithin(limit, c.readBody)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if data, err = definitions.CheckJSON(data); err == nil {
		err = definitions.Read(data, into)
	}
	if err != nil {
		return report.Refusal("cannot read the body: " + err.Error())
	}
	return nil
}

// withBody makes a handler that begins by decoding the body.
func withBody[T any](handle func(*call, T) (any, error)) handler {
	return func(c *call) (any, error) {
		var body T
		if err := c.decode(&body); err != nil {
			return nil, err
		}
		return handle(c, body)
	}
}

// read looks something up in the catalog. If that is not there, the error is report.ErrNotFound.
func read[T any](c *call, find func(*catalog.Catalog) (T, bool)) (result T, err error) {
	var found bool
	if err = c.Reporter.Read(func(cat *catalog.Catalog) { result, found = find(cat) }); err == nil && !found {
		err = report.ErrNotFound
	}
	return result, err
}

// exists is read for a question that may be answered with no.
func (c *call) exists(find func(*catalog.Catalog) bool) (bool, error) {
	return read(c, func(cat *catalog.Catalog) (bool, bool) { return find(cat), true })
}

// require returns report.ErrNotFound for what is not there.
func (c *call) require(find func(*catalog.Catalog) bool) error {
	_, err := read(c, func(cat *catalog.Catalog) (struct{}, bool) { return struct{}{}, find(cat) })
	return err
}

// inVhost asks a question about the vhost in the path. The answer is no if that has gone.
func (c *call) inVhost(ask func(*catalog.Vhost) bool) func(*catalog.Catalog) bool {
	return func(cat *catalog.Catalog) bool { return cat.Vhost(c.vhost()) != nil && ask(cat.Vhost(c.vhost())) }
}

// hasVhost also holds for a path that names none.
func (c *call) hasVhost(cat *catalog.Catalog) bool {
	return c.vhost() == "" || cat.Vhost(c.vhost()) != nil
}

// collect gathers from the vhost in the path or, without one, from all that the user sees.
func collect[T any](c *call, gather func(*catalog.Catalog, *catalog.Vhost) []T) ([]T, error) {
	return read(c, func(cat *catalog.Catalog) ([]T, bool) {
		all := []T{}
		if c.vhost() != "" {
			vhost := cat.Vhost(c.vhost())
			if vhost == nil {
				return nil, false
			}
			return append(all, gather(cat, vhost)...), true
		}
		for _, vhost := range cat.Vhosts() {
			if c.sees(vhost) {
				all = append(all, gather(cat, vhost)...)
			}
		}
		return all, true
	})
}

// change proposes a command. If what that needs is not there, the error is missing.
func (c *call) change(command catalog.Command, missing error) error {
	outcomes, err := c.Operator.Propose(c.ctx, command)
	if err == nil && outcomes[0] != catalog.Done {
		return missing
	}
	return err
}

// store is change for a PUT.
func (c *call) store(command catalog.Command, missing error, find func(*catalog.Catalog) bool) (any, error) {
	existed, err := c.exists(find)
	if err != nil {
		return nil, err
	}
	return put(existed), c.change(command, missing)
}

// remove is change for a DELETE, whose subject must be there.
func (c *call) remove(command catalog.Command, find func(*catalog.Catalog) bool) (any, error) {
	if err := c.require(find); err != nil {
		return nil, err
	}
	return noContent, c.change(command, report.ErrNotFound)
}

func refuse(w http.ResponseWriter, err error) {
	if f := failureOf(err); f == errNoLogin {
		w.Header().Set("WWW-Authenticate", `Basic realm="Warren"`)
		respond(w, status(f.status))
	} else {
		respond(w, reply{f.status, schema.Error{Error: f.name, Reason: f.reason}})
	}
}

func failureOf(err error) failure {
	if f, known := errors.AsType[failure](err); known {
		return f
	} else if _, refused := errors.AsType[report.Refusal](err); refused {
		return failure{http.StatusBadRequest, "bad_request", err.Error()}
	} else if errors.Is(err, report.ErrNotFound) {
		return failure{http.StatusNotFound, "Object Not Found", "Not Found"}
	}
	switch refused := refusal.Of(err); refused.Cause {
	case 0:
		return failure{http.StatusServiceUnavailable, "unavailable", err.Error()}
	case refusal.Forbidden, refusal.ReservedName, refusal.NotAllowed:
		return accessRefused(refused.Reason)
	case refusal.NotFound, refusal.Down:
		return failure{http.StatusNotFound, "not_found", refused.Reason}
	case refusal.NoMajority, refusal.Disconnected, refusal.NoRoom:
		return failure{http.StatusServiceUnavailable, "unavailable", refused.Reason}
	default:
		return failure{http.StatusBadRequest, "bad_request", refused.Reason}
	}
}

func respond(w http.ResponseWriter, answer any) {
	switch answer := answer.(type) {
	case written:
	case status:
		w.WriteHeader(int(answer))
	case reply:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(answer.status)
		if items, isList := answer.document.([]any); isList {
			_ = writeList(w, items) // the client has gone
		} else {
			_ = json.NewEncoder(w).Encode(answer.document) // likewise
		}
	default:
		respond(w, reply{http.StatusOK, answer})
	}
}
