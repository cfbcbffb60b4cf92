package config

import (
	"cmp"
	"net"
	"slices"
	"strings"
)

const (
	loopback = "127.0.0.1"

	amqpPort, httpPort, httpsPort, metricsPort, securedMetricsPort = "5672", "15672", "15671", "15692", "15691"
)

// headerKeys stand for headers of the HTTP ports' responses.
var headerKeys = []struct{ key, header string }{
	{"management.hsts.policy", "Strict-Transport-Security"},
	{"management.csp.policy", "Content-Security-Policy"},
	{"management.headers.content_type_options", "X-Content-Type-Options"},
	{"management.headers.xss_protection", "X-XSS-Protection"},
	{"management.headers.frame_options", "X-Frame-Options"},
	{"management.headers.referrer_policy", "Referrer-Policy"},
}

func (f *File) translateListeners() {
	for _, kind := range [][2]string{{"listeners.tcp", "amqp"}, {"listeners.ssl", "amqps"}, {"stream.listeners.tcp", "stream"}, {"stream.listeners.ssl", "stream-tls"}} {
		f.assignList(kind[1], f.takeAll(kind[0], listenerAddress))
		f.translate(kind[0], kind[1], only(none))
	}
	f.translateTLS("ssl_options", "tls")
	f.translateStreams()
	f.translateManagement()

	f.takePort("prometheus.tcp", metricsPort).assign(f, "metrics")
	f.translate("prometheus.tcp.listener", "metrics", noneOr(listenerAddress))
	f.takePort("prometheus.ssl", securedMetricsPort).openedBy(f.under("prometheus.ssl")).assign(f, "metrics-tls")
	f.translateTLS("prometheus.ssl", "metrics-tls")

	var headers []entry
	for _, h := range headerKeys {
		if e, good := f.take(h.key, func(value string) (string, error) { return h.header + ": " + value, nil }); good {
			headers = append(headers, e)
		}
	}
	f.assign("http-headers", strings.Join(valuesOf(headers), "|"), headers...)
}

// warnOfNoMetricsPort is for those who count on the port that RabbitMQ opens unasked.
func (f *File) warnOfNoMetricsPort() {
	if entries := f.under("prometheus"); len(entries) > 0 && !f.given("metrics") && !f.given("metrics-tls") {
		f.warn(entries[0], "opens no port; the metrics are on the HTTP port, and also on their own with prometheus.tcp.port = %s", metricsPort)
	}
}

// translateManagement follows RabbitMQ: any key for HTTPS opens that port, and ends plain HTTP unless that has keys too.
// The keys under management.listener are an older way to give one port of either kind.
func (f *File) translateManagement() {
	plain := f.takePort("management.tcp", httpPort)
	secured := f.takePort("management.ssl", httpsPort).openedBy(f.under("management.ssl"))
	f.translateTLS("management.ssl", "https")

	older := f.takePort("management.listener", httpPort)
	switch isSecured, _ := f.take("management.listener.ssl", boolean); {
	case isSecured.value == "true" && secured.open():
		f.refuse(isSecured, "and the keys under management.ssl both set up HTTPS; keep only the latter")
	case isSecured.value == "true":
		secured = older.openedBy([]entry{isSecured})
		f.translateTLS("management.listener.ssl_opts", "https")
	case plain.open() && secured.open(): // RabbitMQ leaves the third port shut
		for _, e := range older.entries {
			f.warn(e, "gives way to the keys under management.tcp and management.ssl")
		}
	case plain.open() && older.open():
		plain = port{plain.addresses + "," + older.addresses, slices.Concat(plain.entries, older.entries)}
	case older.open():
		plain = older
	}
	secured.assign(f, "https")
	if _, own := f.entries[ownKey("http")]; !plain.open() && !own {
		plain = port{none, secured.entries}
	}
	plain.assign(f, "http")
}

// A port is the value of a listener's flag, and the entries that ask for it.
type port struct {
	addresses string
	entries   []entry
}

// takePort joins prefix.ip and prefix.port. Without an address, a port is on all interfaces.
func (f *File) takePort(prefix, defaultNumber string) port {
	ip, _ := f.take(prefix+".ip", ipAddress)
	number, _ := f.take(prefix+".port", portNumber)
	return port{net.JoinHostPort(ip.value, cmp.Or(number.value, defaultNumber)), present(ip, number)}
}

func (p port) open() bool { return len(p.entries) > 0 }

// openedBy opens a port that has no address or number, if there is any other entry for it.
func (p port) openedBy(others []entry) port {
	if !p.open() && len(others) > 0 {
		p.entries = others[:1]
	}
	return p
}

func (p port) assign(f *File, flag string) { f.assign(flag, p.addresses, p.entries...) }

var tlsVersion = words(map[string]string{"tlsv1.3": "1.3", "tlsv1.2": "1.2", "tlsv1.1": "", "tlsv1": "", "sslv3": ""})

func (f *File) translateTLS(prefix, flag string) {
	f.translate(prefix+".certfile", flag+"-cert", asWritten)
	f.translate(prefix+".keyfile", flag+"-key", asWritten)
	f.translate(prefix+".cacertfile", flag+"-ca", asWritten)
	f.translate(prefix+".depth", flag+"-depth", asWritten)
	f.translateRevocation(prefix, flag)

	versions := f.takeAll(prefix+".versions", tlsVersion)
	for _, version := range versions {
		if version.value == "" {
			f.warn(version, "is left out: Warren speaks only TLS 1.2 and 1.3")
		}
	}
	f.assignList(flag+"-versions", versions)
	f.translateCiphers(prefix, flag)

	verify, _ := f.take(prefix+".verify", only("verify_peer", "verify_none"))
	insist, _ := f.take(prefix+".fail_if_no_peer_cert", boolean)
	clients := "required" // as on RabbitMQ 4, unless the second key says otherwise
	switch _, own := f.entries[ownKey(flag+"-client-certs")]; {
	case verify.value != "verify_peer":
		if clients = none; insist.value == "true" && !own && !f.given(flag+"-client-certs") {
			f.refuse(insist, "keeps nobody out without %s.verify = verify_peer; set that, or remove this key", prefix)
		}
	case insist.value == "false":
		clients = "optional"
	}
	f.assign(flag+"-client-certs", clients, present(verify, insist)...)
}

// translateCiphers leaves out the suites that Warren lacks, which lets nobody in whom the file would keep out.
func (f *File) translateCiphers(prefix, flag string) {
	ciphers := f.takeAll(prefix+".ciphers", asWritten)
	for i, cipher := range ciphers {
		if cipherSuite(cipher.value) == nil {
			f.warn(cipher, "is left out: Warren lacks that cipher suite")
			ciphers[i].value = ""
		}
	}
	if len(ciphers) > 0 && len(valuesOf(ciphers)) == 0 {
		f.refuse(ciphers[0], "and the keys like it name no cipher suite that Warren has; add one such as ECDHE-RSA-AES256-GCM-SHA384")
	}
	f.assignList(flag+"-ciphers", ciphers)
}

func (f *File) translateRevocation(prefix, flag string) {
	check, _ := f.take(prefix+".crl_check", words(map[string]string{"true": "chain", "peer": "peer", "best_effort": "best-effort", "false": ""}))
	if check.value == "" {
		return
	}
	f.assign(flag+"-crl-check", check.value, check)
	var directories []entry
	for _, e := range f.under(prefix + ".crl_sources") {
		switch {
		case strings.HasSuffix(e.key, ".path"):
			directory, _ := f.take(e.key, asWritten)
			directories = append(directories, directory)
		case !strings.HasSuffix(e.key, ".timeout"):
			if source, _ := f.take(e.key, only("dir", "http")); source.value == "http" {
				f.refuse(source, "is not supported: Warren fetches no revocation lists; keep them up to date in a source of the kind dir")
			}
		}
	}
	f.assignList(flag+"-crl", directories)
}
