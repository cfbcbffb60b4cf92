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
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/admin/dashboard"
	"github.com/warrenmq/warren/internal/admin/httpapi"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/protocols/amqp091"
	"github.com/warrenmq/warren/internal/protocols/amqp10"
	"github.com/warrenmq/warren/internal/protocols/stream"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

const (
	metricsProtocol, securedMetricsProtocol = "http/prometheus", "https/prometheus"
	streamProtocol, securedStreamProtocol   = "stream", "stream/ssl"
)

// A portKind is the listeners of one protocol, which has RabbitMQ's name for it.
type portKind struct {
	protocol, flag string
	addresses      []string
	security       *config.TLS
}

// clientPorts are those for messages. They open once the node can serve.
func clientPorts(settings config.Node) []portKind {
	return []portKind{
		{"amqp", "--amqp", settings.AMQP, nil},
		{"amqp/ssl", "--amqps", settings.AMQPS, &settings.AMQPSecurity},
		{streamProtocol, "--stream", settings.Stream, nil},
		{securedStreamProtocol, "--stream-tls", settings.StreamTLS, &settings.AMQPSecurity},
	}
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
	for _, kind := range clientPorts(p.settings) {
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

func (p *process) openClientPorts() (err error) {
	if p.clientListeners, err = p.openListeners(clientPorts(p.settings), socket.ForClients); err != nil {
		return err
	}
	p.announce(p.clientListeners)
	s := &p.settings
	b := p.core.Broker
	server := transport.NewServer(p.loop, b, s.HandshakeTimeout)
	amqp := transport.ByHeader(
		amqp091.Speaker(b, amqp091.Options{Heartbeat: s.Heartbeat, ChannelMax: s.ChannelMax, FrameMax: s.FrameMax}),
		amqp10.Speaker(b, amqp10.Options{Heartbeat: s.Heartbeat, SessionMax: s.SessionMax, LinkMax: s.LinkMax, FrameMax: s.FrameMax, DefaultVhost: s.DefaultVhost}),
	)
	streams := stream.Speaker(b, stream.Options{Heartbeat: s.Heartbeat, FrameMax: int(s.StreamFrameMax)})
	addresses := broker.StreamAddresses{Plain: p.streamAddress(streamProtocol, s.StreamAdvertise), TLS: p.streamAddress(securedStreamProtocol, s.StreamTLSAdvertise)}
	p.loop.Do(func() { b.AdvertiseStreams(addresses) })
	ctx, drop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	for _, l := range p.clientListeners {
		entrance := socket.Entrance{TLS: l.tls, Timeout: p.settings.HandshakeTimeout, Log: p.log}
		if p.settings.ProxyProtocol {
			entrance.Balancers = p.settings.ProxyNetworks
		}
		speak := amqp
		if l.protocol == streamProtocol || l.protocol == securedStreamProtocol {
			speak = streams
		}
		serve := func(conn net.Conn) { server.Serve(conn, speak) }
		serving.Go(func() {
			socket.Accept(l, p.log, func(conn net.Conn) { serving.Go(func() { entrance.Admit(ctx, conn, serve) }) })
		})
	}
	p.cleanups = append(p.cleanups, func() {
		closeListeners(p.clientListeners)
		drop()         // first, or closing a TLS connection could wait for its client
		server.Close() // the loop has stopped, so this needs no iteration
		serving.Wait()
	})
	return nil
}

// streamAddress is where clients are sent for a kind of listener, or empty without one. What the setting
// leaves out comes from the listener or, if that is on all interfaces, from how the other nodes reach this one.
func (p *process) streamAddress(protocol, setting string) string {
	i := slices.IndexFunc(p.clientListeners, func(l listener) bool { return l.protocol == protocol })
	if i < 0 {
		return ""
	}
	host, port := config.SplitAdvertised(setting)
	plainHost, _ := config.SplitAdvertised(p.settings.StreamAdvertise)
	bound := p.clientListeners[i].Addr().(*net.TCPAddr)
	if host = cmp.Or(host, plainHost); host == "" && !bound.IP.IsUnspecified() {
		host = bound.IP.String()
	}
	inCluster, _ := config.SplitAdvertised(p.advertised)
	machine, _ := os.Hostname() // without one, only local clients can come
	return net.JoinHostPort(cmp.Or(host, inCluster, machine, "localhost"), cmp.Or(port, strconv.Itoa(bound.Port)))
}

// logReady always names amqp and http, and the other listeners where there are any.
func (p *process) logReady() {
	bound := map[string][]string{}
	for _, l := range slices.Concat(p.clientListeners, p.httpListeners) {
		bound[l.flag] = append(bound[l.flag], l.Addr().String())
	}
	addresses := func(name string) string { return strings.Join(bound["--"+name], ",") }
	attributes := []any{"amqp", cmp.Or(addresses("amqp"), "none"), "http", cmp.Or(addresses("http"), "none"), "node", p.directory.Name}
	for _, name := range []string{"amqps", "stream", "stream-tls", "https", "metrics", "metrics-tls"} {
		if list := addresses(name); list != "" {
			attributes = append(attributes, name, list)
		}
	}
	p.log.Info("ready", attributes...)
}
