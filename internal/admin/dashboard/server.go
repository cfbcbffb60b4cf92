// Package dashboard is the dashboard. It is a client of the HTTP API, which it calls
// with each visitor's own login, so it has no power and no right that the API lacks.
package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"
)

//go:embed templates static
var files embed.FS

// policy allows nothing but the node's own scripts, styles and forms.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// A page is what one path shows, and what can be done there. Its template has its name.
type page struct {
	name, section string
	// keys are the query parameters that say what it shows.
	keys    []string
	load    func(*visit) (any, error)
	actions map[string]action
}

// An action answers a form.
type action struct {
	// ask, unless nil, words the question that must be answered with yes first. It may find that none is needed.
	ask func(*visit) string
	// run returns a notice of what it has done. Without one, the page shows the visit's Result.
	run func(*visit) (notice string, err error)
	// leaves names the page to go on to, if the action has removed this one's subject.
	leaves string
}

var pages = map[string]*page{
	"/": &overviewPage, "/queues": &queuesPage, "/queue": &queuePage, "/exchanges": &exchangesPage, "/exchange": &exchangePage,
	"/connections": &connectionsPage, "/connection": &connectionPage, "/channels": &channelsPage, "/nodes": &nodesPage,
	"/users": &usersPage, "/vhosts": &vhostsPage, "/policies": &policiesPage, "/definitions": &definitionsPage,
	"/login": {name: "login"}, "/logout": {name: "logout"},
}

// API is the HTTP API, and the logins that it grants.
type API interface {
	http.Handler
	// LogIn answers a request that has a good name and password with a ticket.
	LogIn(http.ResponseWriter, *http.Request)
	// As is the API for the holder of a ticket.
	As(ticket string) http.Handler
	// LogOut makes a ticket worthless. An error says why other nodes may still take it.
	LogOut(ctx context.Context, ticket string) error
}

// Server serves the dashboard, and passes all other paths to the API.
type Server struct {
	api       API
	seal      seal
	loginTime time.Duration
	origins   http.CrossOriginProtection
}

// New makes a Server whose logins last for a time. Those that share a secret accept each other's logins.
// With none, logins end with the process.
func New(api API, secret string, loginTime time.Duration) *Server {
	return &Server{api: api, seal: newSeal(secret), loginTime: loginTime}
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	shown, static := pages[request.URL.Path], strings.HasPrefix(request.URL.Path, "/static/")
	if shown == nil && !static {
		s.api.ServeHTTP(w, request)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch err := s.origins.Check(request); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusForbidden)
	case static:
		http.ServeFileFS(w, request, files, request.URL.Path)
	case request.Method != http.MethodGet && request.Method != http.MethodHead && request.Method != http.MethodPost:
		header.Set("Allow", "GET, HEAD, POST")
		http.Error(w, "This page takes only GET, HEAD and POST.", http.StatusMethodNotAllowed)
	default:
		(&visit{server: s, page: shown, w: w, request: request, query: request.URL.Query()}).serve()
	}
}

func (v *visit) serve() {
	posted := v.request.Method == http.MethodPost
	switch {
	case v.page.name == "login":
		v.serveLogin(posted)
	case v.page.name == "logout" && posted:
		v.logOut()
	case v.page.name == "logout":
		v.redirect("./")
	case !v.resume():
	case posted:
		v.act()
	case v.page == &definitionsPage && v.query.Has("export"):
		v.export()
	default:
		v.Notice = v.takeNotice()
		v.show(nil)
	}
}

func (v *visit) act() {
	chosen, known := v.page.actions[v.query.Get("do")]
	if !known {
		v.show(mistake("This page has no such action."))
		return
	} else if err := v.readForm(); err != nil {
		v.show(err)
		return
	} else if v.field("confirmed") == "no" {
		v.show(nil) // with the form as it was filled in
		return
	}
	if chosen.ask != nil && v.field("confirmed") != "yes" {
		if question := chosen.ask(v); question != "" {
			v.render(http.StatusOK, "confirm", question)
			return
		}
	}
	if notice, err := chosen.run(v); err != nil || notice == "" {
		v.show(err)
	} else {
		v.leaveNotice(notice)
		v.redirect(cmp.Or(chosen.leaves, v.Here()))
	}
}

// show renders the page, with the failure of an action if there was one.
func (v *visit) show(failure error) {
	name := v.page.name
	data, err := v.page.load(v)
	if err != nil {
		name, failure = "failure", cmp.Or(failure, err)
	}
	status := http.StatusOK
	if failure != nil {
		status, v.Failure = http.StatusBadRequest, failure.Error()
		if refused, fromAPI := errors.AsType[refusal](failure); fromAPI {
			status = refused.shownStatus()
		}
	}
	v.render(status, name, data)
}

func (v *visit) render(status int, name string, data any) {
	var body bytes.Buffer
	v.Data = data
	if err := templates()[name].Execute(&body, v); err != nil {
		http.Error(v.w, "The page cannot be shown: "+err.Error(), http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // the visitor has gone
}

// redirect keeps the address relative, so that a proxy may put the dashboard under any path.
func (v *visit) redirect(address string) {
	v.w.Header().Set("Location", address)
	v.w.WriteHeader(http.StatusSeeOther)
}

// templates are parsed at the first visit, so a node that nobody looks at pays nothing for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	entries, _ := files.ReadDir("templates") // they are embedded
	parsed := map[string]*template.Template{}
	for _, entry := range entries {
		parsed[strings.TrimSuffix(entry.Name(), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, "templates/"+entry.Name()))
	}
	return parsed
})
