package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/admin/dashboard"
	"github.com/warrenmq/warren/internal/admin/httpapi"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/protocols/amqp091"
)

const metricsProtocol, securedMetricsProtocol = "http/prometheus", "https/prometheus"

// A portKind is the listeners of one protocol, which has RabbitMQ's name for it.
type portKind struct {
	protocol, flag string
	addresses      []string
	security       *config.TLS
}

func amqpPorts(settings config.Node) []portKind {
	return []portKind{{"amqp", "--amqp", settings.AMQP, nil}, {"amqp/ssl", "--amqps", settings.AMQPS, &settings.AMQPSecurity}}
}

func httpPorts(settings config.Node) []portKind {
	return []portKind{
		{"http", "--http", settings.HTTP, nil},
		{"https", "--https", settings.HTTPS, new(settings.SecurityOfHTTPS())},
		{metricsProtocol, "--metrics", settings.Metrics, nil},
		{securedMetricsProtocol, "--metrics-tls", settings.MetricsTLS, new(settings.SecurityOfMetrics())},
	}
}

// A listener is an open port for clients. Whoever serves it adds its TLS, if it has any.
type listener struct {
	net.Listener
	protocol, flag string
	tls            *tls.Config
}

// probePorts tries the ports that open later, since an open port is a promise. A used one should still fail first.
func (p *process) probePorts() error {
	for _, kind := range amqpPorts(p.settings) {
		for _, address := range kind.addresses {
			if err := probe(kind.flag, address); err != nil {
				return err
			}
		}
	}
	return probe("--cluster", p.settings.Cluster)
}

func (p *process) openListeners(kinds []portKind, claim socket.Claim) (opened []listener, err error) {
	for _, kind := range kinds {
		for _, address := range kind.addresses {
			l := listener{protocol: kind.protocol, flag: kind.flag}
			if l.Listener, err = listen(kind.flag, address); err != nil {
				closeListeners(opened)
				return nil, err
			}
			l.Listener = p.descriptors.Limit(l.Listener, claim)
			if kind.security != nil {
				l.tls = p.certificates[kind.protocol].Config()
			}
			opened = append(opened, l)
		}
	}
	return opened, nil
}

func closeListeners(listeners []listener) {
	for _, l := range listeners {
		_ = l.Close() // it may be closed already
	}
}

func (p *process) announce(listeners []listener) {
	p.loop.Do(func() {
		for _, l := range listeners {
			p.reporter.AddListener(l.protocol, l.Addr())
		}
	})
}

func (p *process) openHTTP(api *httpapi.Server) (err error) {
	if p.httpListeners, err = p.openListeners(httpPorts(p.settings), socket.ForOperators); err != nil {
		return err
	}
	dashboard := dashboard.Under(p.settings.PathPrefix, dashboard.New(api, p.settings.Secret, p.settings.LoginSessionTimeout))
	for _, l := range p.httpListeners {
		if l.protocol == metricsProtocol || l.protocol == securedMetricsProtocol {
			p.serveHTTP(l, api.Metrics())
		} else {
			p.serveHTTP(l, withHeaders(p.settings.HTTPHeaders, dashboard))
		}
	}
	return nil
}

// withHeaders lets a handler replace them, as the dashboard does with its own strict policies.
func withHeaders(headers http.Header, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		maps.Copy(w.Header(), headers.Clone())
		handler.ServeHTTP(w, request)
	})
}

// serveHTTP gives a body the header's time, unless its handler reads it, and allows more.
func (p *process) serveHTTP(l listener, handler http.Handler) {
	server := &http.Server{
		Handler: awaitingNoBody(httpapi.WithOrigin(handler)), ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: headerTimeout, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	if l.tls != nil {
		l.Listener = tls.NewListener(l.Listener, l.tls)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("an HTTP port has stopped", "address", l.Addr().String(), "error", err)
		}
	})
	p.cleanups = append(p.cleanups, func() {
		_ = server.Close() // nobody is left to tell
		serving.Wait()
	})
}

const headerTimeout = 10 * time.Second

// awaitingNoBody bounds the server's wait for a body that nobody wants. Its ReadTimeout
// would do that too, but would also cancel a request that is merely slow to answer.
func awaitingNoBody(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(headerTimeout)) // a closed connection fails the read too
		}
		handler.ServeHTTP(w, request)
	})
}

func (p *process) openAMQP() (err error) {
	if p.amqpListeners, err = p.openListeners(amqpPorts(p.settings), socket.ForClients); err != nil {
		return err
	}
	p.announce(p.amqpListeners)
	s := &p.settings
	server := amqp091.New(p.loop, p.core.Broker, amqp091.Options{HandshakeTimeout: s.HandshakeTimeout, Heartbeat: s.Heartbeat, ChannelMax: s.ChannelMax, FrameMax: s.FrameMax})
	ctx, drop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	for _, l := range p.amqpListeners {
		entrance := socket.Entrance{TLS: l.tls, Timeout: p.settings.HandshakeTimeout, Log: p.log}
		if p.settings.ProxyProtocol {
			entrance.Balancers = p.settings.ProxyNetworks
		}
		serving.Go(func() {
			socket.Accept(l, p.log, func(conn net.Conn) { serving.Go(func() { entrance.Admit(ctx, conn, server.Serve) }) })
		})
	}
	p.cleanups = append(p.cleanups, func() {
		closeListeners(p.amqpListeners)
		drop()         // first, or closing a TLS connection could wait for its client
		server.Close() // the loop has stopped, so this needs no iteration
		serving.Wait()
	})
	return nil
}

// logReady always names amqp and http, and the other listeners where there are any.
func (p *process) logReady() {
	bound := map[string][]string{}
	for _, l := range slices.Concat(p.amqpListeners, p.httpListeners) {
		bound[l.flag] = append(bound[l.flag], l.Addr().String())
	}
	addresses := func(name string) string { return strings.Join(bound["--"+name], ",") }
	attributes := []any{"amqp", cmp.Or(addresses("amqp"), "none"), "http", cmp.Or(addresses("http"), "none"), "node", p.directory.Name}
	for _, name := range []string{"amqps", "https", "metrics", "metrics-tls"} {
		if list := addresses(name); list != "" {
			attributes = append(attributes, name, list)
		}
	}
	p.log.Info("ready", attributes...)
}
