package httpapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// An origin is where a request comes from, as far as a login is concerned. The zero origin is not this machine.
type origin struct {
	address netip.Addr
	// doubt says why a connection from loopback does not count as local. It then has no address.
	doubt string
}

type originKey struct{}

// WithOrigin notes where each request comes from. That then also holds for the calls that the dashboard makes for it.
func WithOrigin(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handler.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), originKey{}, originOf(request))))
	})
}

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// originOf looks for signs that a program on this machine speaks for others: a proxy, or a browser
// that runs a page whose owner has pointed its host name at loopback (DNS rebinding).
func originOf(request *http.Request) origin {
	from, _ := netip.ParseAddrPort(request.RemoteAddr) // the zero address is no loopback
	switch {
	case !from.Addr().Unmap().IsLoopback():
	case slices.ContainsFunc(proxyHeaders, func(name string) bool { return len(request.Header[name]) > 0 }):
		return origin{doubt: "the request has a proxy's header"}
	case !request.ProtoAtLeast(1, 1) && request.Host != "" && strings.EqualFold(request.Header.Get("Connection"), "close"):
		return origin{doubt: "the request is HTTP/1.0 with Connection: close, as nginx passes one on"}
	case !isLocalName(request.Context(), (&url.URL{Host: request.Host}).Hostname()):
		return origin{doubt: "the URL has a public host name; use localhost, or list that name in /etc/hosts"}
	}
	return origin{address: from.Addr()}
}

// privateDomains are not to be had in the public DNS.
var privateDomains = []string{".localhost", ".localdomain", ".internal", ".test", ".home.arpa"}

// hostsFile answers from /etc/hosts, and asks no server.
var hostsFile = net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}

// isLocalName reports whether no stranger can decide what a host stands for.
func isLocalName(ctx context.Context, host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") ||
		slices.ContainsFunc(privateDomains, func(domain string) bool { return strings.HasSuffix(host, domain) }) {
		return true
	}
	if own, _ := os.Hostname(); strings.EqualFold(host, own) || strings.EqualFold(host, own+".local") { // without one, the file decides
		return true
	}
	_, err := hostsFile.LookupHost(ctx, host)
	return err == nil
}
