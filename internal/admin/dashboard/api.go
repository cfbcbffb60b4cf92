package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// A refusal is the API's answer to a request that it did not carry out.
type refusal struct {
	status int
	reason string
}

// plainWords replace the reasons that the API gives only because RabbitMQ does.
var plainWords = map[string]string{
	"Not_Authorized":         "The name or the password is wrong.",
	"Not management user":    "This user has none of the tags management, policymaker, monitoring and administrator.",
	"Not monitor user":       "This needs the tag monitoring or administrator.",
	"Not administrator user": "This needs the tag administrator.",
	"Not Found":              "It does not exist, or no longer does.",
	"vhost_not_found":        "There is no such vhost.",
	"":                       "The node refused that.",
}

func (r refusal) Error() string {
	if cause, denied := strings.CutPrefix(r.reason, schema.AccessRefused); denied {
		return "Your permissions in this vhost do not allow that: " + cause + "."
	}
	return cmp.Or(plainWords[r.reason], r.reason)
}

// shownStatus keeps a browser from asking for a password of its own accord.
func (r refusal) shownStatus() int {
	if r.status == http.StatusUnauthorized {
		return http.StatusForbidden
	}
	return r.status
}

// An answer collects what the API writes.
type answer struct {
	bytes.Buffer
	header  http.Header
	status  int
	visitor http.ResponseWriter
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

// Unwrap lets the API set the deadlines of an upload.
func (a *answer) Unwrap() http.ResponseWriter { return a.visitor }

// send calls the API within the process, with the visitor's login.
func (v *visit) send(method, route string, body io.Reader) (*answer, error) {
	return v.sendTo(v.server.api.As(v.ticket), method, route, body, func(*http.Request) {})
}

// sendTo makes a request that comes from the visitor's address. Prepare may add headers to it.
func (v *visit) sendTo(handler http.Handler, method, route string, body io.Reader, prepare func(*http.Request)) (*answer, error) {
	request, err := http.NewRequestWithContext(v.request.Context(), method, route, cmp.Or[io.Reader](body, http.NoBody))
	if err != nil {
		return nil, err
	}
	request.RemoteAddr = v.request.RemoteAddr
	request.Header.Set("X-Reason", "closed from the dashboard")
	prepare(request)
	a := &answer{header: http.Header{}, status: http.StatusOK, visitor: v.w}
	if handler.ServeHTTP(a, request); a.status < http.StatusBadRequest {
		return a, nil
	}
	var refused schema.Error
	_ = json.Unmarshal(a.Bytes(), &refused) // some refusals have no body
	return nil, refusal{a.status, refused.Reason}
}

// seenField carries the entity tag of what a form is to replace from its question to the answer.
const seenField, seenNothing = "seen", "nothing"

// look is get for what putIfUnchanged is to replace. A form's first look counts.
func (v *visit) look(route string, into any) error {
	a, err := v.send(http.MethodGet, route, nil)
	seen := seenNothing
	if err == nil {
		seen = a.header.Get("ETag")
	}
	if v.field(seenField) == "" && v.Form() != nil {
		v.Form().Set(seenField, seen)
	}
	if err != nil || into == nil {
		return err
	}
	return schema.Decode(a.Bytes(), into)
}

// putIfUnchanged undoes nobody's change since the look.
func (v *visit) putIfUnchanged(route string, body any) error {
	_, err := v.sendTo(v.server.api.As(v.ticket), http.MethodPut, route, strings.NewReader(asJSON(body)), func(request *http.Request) {
		if seen := v.field(seenField); seen == seenNothing {
			request.Header.Set("If-None-Match", "*")
		} else {
			request.Header.Set("If-Match", seen)
		}
	})
	return err
}

func isMissing(err error) bool {
	refused, _ := errors.AsType[refusal](err)
	return refused.status == http.StatusNotFound
}

// call takes nil for a body or an answer that there is not.
func (v *visit) call(method, route string, body, into any) error {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		content = bytes.NewReader(data)
	}
	a, err := v.send(method, route, content)
	if err != nil || into == nil || a.Len() == 0 {
		return err
	}
	return schema.Decode(a.Bytes(), into)
}

func (v *visit) get(route string, into any) error { return v.call(http.MethodGet, route, nil, into) }
func (v *visit) put(route string, body any) error { return v.call(http.MethodPut, route, body, nil) }
func (v *visit) delete(route string) error        { return v.call(http.MethodDelete, route, nil, nil) }
func (v *visit) post(route string, body, into any) error {
	return v.call(http.MethodPost, route, body, into)
}

// route fills each {} of a pattern with a name. An empty name would lead to another route, so it becomes one that nothing has.
func route(pattern string, names ...string) string {
	for _, name := range names {
		pattern = strings.Replace(pattern, "{}", cmp.Or(url.PathEscape(name), "%FF"), 1)
	}
	return pattern
}

// within narrows a route to a vhost, if one is named.
func within(path, vhost string) string {
	if vhost == "" {
		return path
	}
	return route(path+"/{}", vhost)
}

// subject is route for the vhost and the name that the page shows.
func (v *visit) subject(pattern string) string {
	return route(pattern, v.Query("vhost"), v.Query("name"))
}

// vhosts are the names of those that the user may see.
func (v *visit) vhosts() (names []string, err error) {
	var all []struct{ Name string }
	err = v.get("/api/vhosts?columns=name", &all)
	for _, vhost := range all {
		names = append(names, vhost.Name)
	}
	return names, err
}

const pageSize = "50"

// paged gets a page of one of RabbitMQ's lists, or the first if the list has shrunk.
func paged[T any](v *visit, route, sort string) (list schema.Page[T], err error) {
	query := url.Values{"page": {cmp.Or(v.Query("page"), "1")}, "page_size": {pageSize}, "name": {v.Query("search")}, "sort": {sort}}
	if err = v.get(address(route, query), &list); err != nil && query.Get("page") != "1" {
		query.Set("page", "1")
		err = v.get(address(route, query), &list)
	}
	return list, err
}
