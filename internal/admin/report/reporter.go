// Package report is the HTTP API's way to the cluster. It gathers the counts
// that only each node knows, turns them and the catalog into documents, and carries out
// operators' commands: moves, drains and promotions.
package report

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/protocols/gateway"
	"github.com/warrenmq/warren/internal/queue/host"
)

// maxProposed is how many commands are on their way at one time, each within the proposal time-out.
const maxProposed = 2048

var (
	// ErrNotFound means that there is no such thing.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that the node has no catalog yet, or is stopping.
	ErrUnavailable = gateway.ErrNotServing
	errNoMajority  = errors.New("a majority of the cluster's nodes did not answer in time; the change may still take effect")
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
	Courier                    *courier.Courier
	Gateway                    *gateway.Gateway
	// Hindrance says, on the loop, why the node does not serve.
	Hindrance func() string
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
	// unrecorded logouts hold on this node until the catalog has them.
	unrecorded map[catalog.Logout]bool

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

// Propose has commands applied in order, and returns once every node in touch acts on them.
func (r *Reporter) Propose(ctx context.Context, commands ...catalog.Command) (all []catalog.Outcome, err error) {
	for len(all) < len(commands) {
		var outcomes []catalog.Outcome
		done := make(chan struct{})
		if !r.loop.Do(func() {
			chunk := r.nextChunk(commands[len(all):])
			awaited := len(chunk)
			outcomes = make([]catalog.Outcome, len(chunk))
			for i, command := range chunk {
				r.options.Consensus.Propose(command, func(outcome catalog.Outcome) {
					if outcomes[i], awaited = outcome, awaited-1; awaited == 0 {
						close(done)
					}
				})
			}
		}) {
			return nil, ErrUnavailable
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-done:
		}
		if all = append(all, outcomes...); slices.Contains(outcomes, catalog.NoMajority) {
			return nil, errNoMajority
		} else if slices.Contains(outcomes, catalog.Unspoken) {
			return nil, catalog.ErrUnspoken
		}
	}
	return all, nil
}

// nextChunk returns the first commands, as many as are applied together. The time-out of the rest has yet to begin.
func (r *Reporter) nextChunk(commands []catalog.Command) []catalog.Command {
	var load catalog.Load
	count := 0
	for count < min(len(commands), maxProposed) && load.Add(r.options.Catalog, &commands[count]) {
		count++
	}
	return commands[:count]
}
