// Package node wires the parts of a node together, starts them and stops them.
package node

import (
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/admin/httpapi"
	"github.com/warrenmq/warren/internal/admin/metrics"
	"github.com/warrenmq/warren/internal/admin/operator"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/cluster/placement"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/store"
)

const (
	snapshotEvery = 4096
	// clientPatience is how long clients get to answer connection.close at shutdown.
	clientPatience  = 500 * time.Millisecond
	shutdownTimeout = 30 * time.Second
)

// A process is a node with real sockets, files and time.
type process struct {
	settings config.Node
	log      *slog.Logger
	loop     *loop.Real
	cleanups []func()
	ready    chan struct{}
	fatal    chan error

	directory   *dataDirectory
	catalogDisk *consensus.Files
	store       *store.Store

	// certificates holds those of each protocol with TLS that the node has a listener for.
	certificates                   map[string]*socket.Certificates
	clientListeners, httpListeners []listener

	security        *tls.Config
	advertised      string
	clusterListener net.Listener
	mesh            *peer.Mesh
	core            *Core
	operator        *operator.Operator
	reporter        *report.Reporter
	descriptors     socket.Descriptors
	metrics         *metrics.Metrics
	// definitions have yet to be imported.
	definitions []definitionsFile
	// embedded is nil if the node has the process to itself. Otherwise it is told when the node serves.
	embedded func()
	// stopping belongs to the loop.
	stopping bool
}

// Run runs a node until the context ends, or something fails that it cannot work without.
func Run(ctx context.Context, settings config.Node, log *slog.Logger) error {
	return newProcess(settings, log).runToEnd(ctx)
}

// shardCount is above the number of cores. Connections and queues differ in their load, so with one shard for each core, some would idle.
func shardCount(cores int) int {
	if cores == 1 {
		return 1
	}
	return max(2*cores, 8)
}

func newProcess(settings config.Node, log *slog.Logger) *process {
	p := &process{settings: settings, log: log, loop: loop.NewSharded(shardCount(runtime.GOMAXPROCS(0))), metrics: metrics.New(), ready: make(chan struct{}, 1), fatal: make(chan error, 1)}
	p.descriptors.Log = log
	if lossy, is := log.Handler().(interface{ Dropped() uint64 }); is {
		p.metrics.CountDroppedLogLines(lossy.Dropped)
	}
	return p
}

func (p *process) runToEnd(ctx context.Context) error {
	defer func() {
		p.loop.Stop()
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
	}()
	if err := p.run(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (p *process) run(ctx context.Context) (err error) {
	if err := socket.CheckDescriptors(); err != nil {
		return err
	}
	if p.certificates, err = LoadCertificates(p.settings, p.log); err != nil {
		return err
	}
	if p.definitions, err = readDefinitions(p.settings.Definitions); err != nil {
		return err
	}
	if p.embedded == nil {
		p.reloadOnHangup()
	}
	if err := p.probePorts(); err != nil {
		return err
	}
	api := httpapi.New(p.log)
	if err := p.openHTTP(api); err != nil {
		return err
	}
	if err := p.openData(); err != nil {
		return p.explainFull(err)
	}
	if p.directory.Cluster == 0 {
		api.Joining()
	}
	if err := p.start(ctx); err != nil {
		return p.explainFull(err)
	}
	p.announce(p.httpListeners)
	if p.embedded == nil {
		p.watchMemory()
	}
	api.Connect(p.apiNode())

	openClientPorts, watchForAdministrator := sync.OnceValue(p.openClientPorts), sync.OnceFunc(func() { p.watchForAdministrator(ctx) })
	for {
		select {
		case <-p.ready:
			if err := p.importDefinitions(ctx); err != nil {
				return errors.Join(err, p.stop())
			}
			watchForAdministrator()
			if err := openClientPorts(); err != nil {
				return err
			}
			p.loop.Do(p.reporter.Opened)
			p.checkClusterName()
			if p.logReady(); p.embedded != nil {
				p.embedded()
			}
		case err := <-p.fatal:
			return err
		case <-ctx.Done():
			if closeListeners(p.clientListeners); errors.Is(context.Cause(ctx), ErrKilled) {
				return nil
			}
			return p.stop()
		}
	}
}

// onEach has a goroutine act on some events, until the context or the node ends.
func onEach[T any](ctx context.Context, p *process, events <-chan T, act func(context.Context)) {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-events:
				act(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	p.cleanups = append(p.cleanups, running.Wait, stop)
}

func (p *process) fail(err error) {
	select {
	case p.fatal <- err:
	default:
	}
}

func (p *process) openData() (err error) {
	if p.directory, err = openDataDirectory(p.settings.DataDirectory, p.name()); err != nil {
		return err
	}
	p.cleanups = append(p.cleanups, func() { _ = p.directory.Close() }) // nothing is unsynced that matters
	if err := p.directory.checkWitness(p.settings.Witness); err != nil {
		return err
	}
	// Whatever has a newer format must be refused before anything is written.
	stored, err := p.readCatalog()
	if err != nil {
		return err
	}
	if _, err := os.Stat(p.directory.Path(messagesDirectory)); errors.Is(err, os.ErrNotExist) && p.directory.Cluster != 0 {
		return unusable(err)
	}
	messages, err := disk.OpenSystem(p.directory.Path(messagesDirectory))
	if err != nil {
		return err
	}
	p.cleanups = append(p.cleanups, func() { _ = messages.Close() })
	p.loop.Do(func() {
		sizes, parts := store.DefaultSizes, memory.Divide(int64(p.settings.MemoryLimit))
		sizes.Memory, sizes.Cache = parts.Store, parts.Cache
		p.store, err = store.Recover(p.loop.Loop, store.Options{
			Sizes: sizes, Directory: messages, Fresh: p.directory.Cluster == 0, Salt: p.directory.Salt,
			FreeLimit: int64(p.settings.DiskFreeLimit), Log: p.log, Wrote: p.metrics.ObserveSync, Fatal: p.fail,
		})
	})
	if errors.Is(err, store.ErrDamaged) {
		return unusable(err)
	} else if err != nil {
		return err
	}
	p.cleanups = append(p.cleanups, func() { _ = p.store.Close() })
	return p.directory.withReserve(func() error { return p.mend(stored) })
}

func unusable(err error) error {
	return fmt.Errorf("%w; restore the data directory, or start on an empty --data-dir and give up this node's messages", err)
}

func (p *process) start(ctx context.Context) error {
	if err := p.openClusterPort(ctx); err != nil {
		return err
	}
	if p.directory.Cluster == 0 {
		p.loop.Do(p.startMesh)
		if err := p.enterCluster(ctx); err != nil {
			return err
		}
	}
	var err error
	p.loop.Do(func() { err = p.startCore() })
	return err
}

func (p *process) startCore() (err error) {
	d, s := p.directory, &p.settings
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // it never fails
	p.core, err = NewCore(p.loop.Loop, CoreOptions{
		Node: d.Node, Address: p.advertised, Witness: d.Witness, Zone: s.Zone, MoveRate: int64(s.MoveRate), Timing: s.Timing, SnapshotEvery: snapshotEvery,
		Disk: waryDisk{p.catalogDisk, d.Node}, Store: p.store, Memory: memory.Divide(int64(s.MemoryLimit)), Broker: p.brokerConfig(),
		Random: rand.New(rand.NewChaCha8(seed)), Log: p.log, Fatal: p.fail,
		Changed: func(changes *catalog.Changes) { p.reporter.Update(changes) },
		Ready: func() {
			select {
			case p.ready <- struct{}{}:
			default:
			}
		},
	})
	if err != nil {
		return unusable(err)
	}
	c := p.core
	p.reporter = report.New(p.loop, report.Options{
		Node: d.Node, DiskFreeLimit: int64(s.DiskFreeLimit), MemoryLimit: int64(s.MemoryLimit),
		Catalog: c.Catalog, Consensus: c.Consensus, Host: c.Host, Holder: c.Holder, Courier: c.Courier, Broker: c.Broker,
		Hindrance: p.hindrance, Obey: operator.Obey,
	})
	p.operator = operator.New(p.loop, operator.Options{Node: d.Node, Catalog: c.Catalog, Consensus: c.Consensus, Reporter: p.reporter})
	p.core.Start(p.enterMesh())
	p.logWaiting("")
	return nil
}

func (p *process) brokerConfig() broker.Config {
	s, checker := &p.settings, auth.NewChecker(p.settings.LoopbackUsers)
	check := func(login auth.Login, done func(error)) func() {
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			defer cancel()
			err := checker.Check(ctx, login)
			p.loop.Do(func() { done(err) })
		}()
		return cancel
	}
	return broker.Config{
		Logins: broker.Logins{
			Mechanisms: s.OfferedMechanisms(), Anonymous: auth.Login{User: s.AnonymousUser, Password: s.AnonymousPassword}, Checker: checker, Check: check,
			Certificate: auth.CertificateLogin{From: s.CertificateLogin, NameType: s.CertificateNameType, NameIndex: s.CertificateNameIndex},
		},
		MaxConnections: s.MaxConnections, MaxMessageSize: int(s.MaxMessageSize), MaxPropertiesSize: s.FrameMax, ConsumerTimeout: s.ConsumerTimeout,
		Defaults:  topology.Defaults{Factor: s.DefaultFactor, Locator: placement.Named(s.Locator), QueueType: catalog.QueueType(s.DefaultQueueType)},
		Elsewhere: func(of catalog.Access, done func(broker.Usage)) { p.reporter.Elsewhere(of, done) },
	}
}

func (p *process) apiNode() *httpapi.Node {
	node := &httpapi.Node{Reporter: p.reporter, Operator: p.operator, Broker: p.core.Broker, Loop: p.loop, Hashing: p.hashing(), Certificates: map[string]func() time.Time{}}
	for protocol, certificates := range p.certificates {
		node.Certificates[protocol] = certificates.NotAfter
	}
	node.Metrics = p.metrics.Handler(p.reporter, node.Certificates)
	node.Scrapes = httpapi.Scrapes{Path: p.settings.MetricsPath, PerObject: p.settings.MetricsPerObject, NeedLogin: p.settings.MetricsLogin}
	return node
}

func (p *process) stop() error {
	stopped := make(chan struct{})
	p.loop.Do(func() {
		p.stopping = true
		p.core.Broker.End("the broker is shutting down")
		p.core.until(clientPatience, p.core.Broker.Idle, func() { p.core.Stop(func() { close(stopped) }) })
		p.core.until(2*shutdownTimeout, func() bool { return p.core.closing && p.store.OutOfRoom() }, func() { p.fail(errStoppedFull) })
	})
	select {
	case <-stopped:
		p.log.Info("stopped")
		return nil
	case err := <-p.fatal:
		return err
	case <-time.After(shutdownTimeout):
		return fmt.Errorf("the disk did not finish within %v; nothing confirmed is lost", shutdownTimeout)
	}
}
