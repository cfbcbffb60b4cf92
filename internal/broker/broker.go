// Package broker is the one way to a node's queues. It has every rule that does not depend on the protocol: logins,
// rights, limits, declares, routing, confirms, credit, transactions and back pressure.
//
// A protocol makes a [Client] for each connection, and a [Session] for each channel. It turns bytes into calls on
// those, and what it is told through its [Transport] and [Endpoint] into bytes. Each error is a [refusal.Error].
//
// Everything here belongs on the loop. It has no goroutine, clock or map order of its own, so the simulation runs it.
package broker

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// Config is a broker's settings.
type Config struct {
	Logins Logins
	// MaxConnections is -1 for any number.
	MaxConnections int
	// MaxMessageSize is that of a body.
	MaxMessageSize, MaxPropertiesSize int
	Defaults                          topology.Defaults
	// ConsumerTimeout is for consumers that name none, on queues that name none. It is 0 for never.
	ConsumerTimeout time.Duration
	// Elsewhere calls done with what the other nodes count towards a user's and a vhost's limits. It serves until all speak Protocol 2.
	Elsewhere func(of catalog.Access, done func(Usage))
}

// Options are a broker's settings, and the parts below it.
type Options struct {
	Config
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Router    *route.Router
	Courier   *courier.Courier
	Memory    *memory.Budget
	// Random also makes names, which must not be guessed.
	Random *rand.Rand
	Log    *slog.Logger
}

// Broker is all of a node's clients.
type Broker struct {
	Options
	loop      *loop.Loop
	startedAt time.Time
	// boot is 0 while clients are turned away.
	boot       ident.Boot
	clients    roster[*Client]
	lastNumber uint64

	// accessVersion rises with each change of what anyone may do.
	accessVersion uint64
	// topicPatterns are those that have been needed since then.
	topicPatterns map[topicRight]pattern.Pattern
	quotas        quotas

	work work
	// cancels are those of the consumers whose sessions close.
	cancels ration
	// memoryLow is set while the whole process is over its limit.
	memoryLow  bool
	shareTimer *loop.Timer
	sweptAt    time.Time

	meters meters
}

// New makes a Broker, which turns clients away until Begin.
func New(l *loop.Loop, options Options) *Broker {
	b := &Broker{Options: options, loop: l, startedAt: l.Now(), accessVersion: 1, cancels: ration{loop: l}}
	b.quotas = quotas{broker: b, used: map[catalog.Quota]int{}, requests: map[catalog.Quota]*request{}}
	b.meters = meters{broker: b, vhosts: map[string]*vhostTraffic{}, counts: Counts{Failures: map[courier.Failure]int{}}}
	b.meters.flushing, b.shareTimer = l.NewTask(b.meters.flush), l.NewTimer(b.shareMemory)
	return b
}

// Serving reports whether clients are taken.
func (b *Broker) Serving() bool { return b.boot != 0 }

// Begin starts to serve under a boot.
func (b *Broker) Begin(boot ident.Boot) {
	b.boot = boot
	b.quotas.begin(boot)
}

// End disconnects every client, and turns new ones away.
func (b *Broker) End(reason string) {
	b.boot = 0
	for _, c := range b.clients.list() {
		c.disconnect(refusal.Errorf(refusal.Disconnected, "%s", reason))
	}
}

// Idle reports whether no client is left.
func (b *Broker) Idle() bool { return b.clients.count == 0 }

// Draining reports whether the node sends its clients elsewhere. The HTTP API still works.
func (b *Broker) Draining() bool {
	self := b.Catalog.Member(b.Node)
	return self != nil && self.Draining
}

var errDrained = refusal.Errorf(refusal.Disconnected, "this node is drained; connect to another")

// Update closes the clients whose user or vhost has gone. It comes before anything else hears of the changes.
func (b *Broker) Update(changes *catalog.Changes) {
	if b.meters.countQueues(changes.Queues); len(changes.Members) > 0 && b.Draining() {
		for _, c := range slices.Collect(b.Clients) {
			c.disconnect(errDrained)
		}
	}
	if changes.Access {
		b.accessVersion++
		b.topicPatterns = nil
		b.meters.forgetVhosts()
		for _, c := range b.clients.list() {
			c.reviewRights()
		}
	}
	b.quotas.update(changes) // last, since those that it lets in must have their new rights
}

// Clients yields the open clients, without those of the HTTP API. None may be closed meanwhile.
func (b *Broker) Clients(yield func(*Client) bool) {
	for c := range b.clients.all {
		if c.state == clientOpen && !c.internal && !yield(c) {
			return
		}
	}
}

// uptime is a clock that never jumps.
func (b *Broker) uptime() time.Duration { return b.loop.Now().Sub(b.startedAt) }

func (b *Broker) generateName(prefix string) string {
	const alphabet, length = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 26
	name := []byte(prefix)
	for range length {
		name = append(name, alphabet[b.Random.IntN(len(alphabet))])
	}
	return string(name)
}
