package dashboard

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// probes stay at the root too, since orchestrators and scrapers are set up without the prefix.
var probes = []string{"/health/live", "/health/ready", "/metrics"}

// Under serves a handler's paths below a prefix, which is empty or has a slash at its start only.
// The dashboard's addresses are relative, and its cookies belong to the directory that they came from.
func Under(prefix string, handler http.Handler) http.Handler {
	if prefix == "" {
		return handler
	}
	below := http.StripPrefix(prefix, handler)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch path := request.URL.EscapedPath(); {
		case slices.Contains(probes, path):
			handler.ServeHTTP(w, request)
		case strings.HasPrefix(path, prefix+"/"):
			below.ServeHTTP(w, request)
		case path == "/" || path == prefix:
			http.Redirect(w, request, prefix+"/", http.StatusFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			refusal := schema.Error{Error: "not_found", Reason: "this node serves its API and its dashboard under " + prefix + "; add that to the URL"}
			_ = json.NewEncoder(w).Encode(refusal) // the client has gone
		}
	})
}
