package management

import "slices"

// ProxyHeaders are those that proxies add to a request, in canonical form.
var ProxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// Proxied reports whether a request's header has any of them.
func Proxied(header map[string][]string) bool {
	return slices.ContainsFunc(ProxyHeaders, func(name string) bool { return len(header[name]) > 0 })
}
