// Package report reads the cluster for the HTTP API. It gathers the counts that only each node
// knows, and turns them and the catalog into documents. It changes nothing: package operator does that.
package report

import (
	"errors"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/host"
)

var (
	// ErrNotFound means that there is no such thing.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that the node has no catalog yet, or is stopping.
	ErrUnavailable = broker.ErrNotServing
)

// Refusal is a request that cannot be carried out as things are.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Options configure a Reporter.
type Options struct {
	Node                       ident.Node
	DiskFreeLimit, MemoryLimit int64
	Catalog                    *catalog.Catalog
	Consensus                  *consensus.Consensus
	Host                       *host.Host
	Holder                     *holding.Holder
	Courier                    *courier.Courier
	Broker                     *broker.Broker
	// Hindrance says, on the loop, why the node does not serve.
	Hindrance func() string
	// Obey is given the Order that came with a question, and the clients that the question picks. It returns what to do with each.
	Obey func(Order, []*broker.Client) func(*broker.Client)
}

// Reporter belongs to a loop. The methods that can fail take their own iterations.
type Reporter struct {
	options   Options
	loop      *loop.Real
	started   time.Time
	listeners []schema.Listener
	opened    bool
	memory    int64
	memoryLow bool
	events    []schema.Event
	// leaderless counts the looks in a row that have found no leader.
	leaderless int

	out, in    map[ident.Node]peer.Link
	surveys    map[uint64]*survey
	lastNumber uint64
	encoder    loop.Worker
}

// New makes a Reporter.
func New(l *loop.Real, options Options) *Reporter {
	r := &Reporter{
		options: options, loop: l, started: l.Now(), encoder: l.NewWorker(),
		out: map[ident.Node]peer.Link{}, in: map[ident.Node]peer.Link{}, surveys: map[uint64]*survey{},
	}
	l.After(leaderInterval, r.watchLeader)
	return r
}

// AddListener records an open port.
func (r *Reporter) AddListener(protocol string, address net.Addr) {
	bound := address.(*net.TCPAddr)
	r.listeners = append(r.listeners, schema.Listener{Protocol: protocol, IPAddress: bound.IP.String(), Port: bound.Port})
}

// SetMemory records the process's size, and whether that stops publishers.
func (r *Reporter) SetMemory(bytes int64, low bool) {
	r.noteMemory(low)
	r.memory, r.memoryLow = bytes, low
}

// Read lends the catalog for one iteration. Its records may be kept.
func (r *Reporter) Read(read func(*catalog.Catalog)) error {
	err := ErrUnavailable
	r.loop.Do(func() {
		if r.options.Catalog.Index() > 0 {
			read(r.options.Catalog)
			err = nil
		}
	})
	return err
}
