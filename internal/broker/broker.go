// Package broker is the one way to a node's queues. It has every rule that does not depend on the protocol: logins,
// rights, limits, declares, routing, confirms, credit, transactions and back pressure.
//
// A protocol makes a [Client] for each connection, and a [Session] for each channel. It turns bytes into calls on
// those, and what it is told through its [Transport] and [Endpoint] into bytes. Each error is a [refusal.Error].
//
// A client belongs to one [Shard], and all calls about it belong on that shard's loop. The package has no goroutine, clock or map order of its own, so the simulation runs it.
package broker

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/outbox"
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
	// Offices has one for each shard.
	Offices []*outbox.Office
	Memory  *memory.Budget
	// Random also makes names, which must not be guessed.
	Random *rand.Rand
	Log    *slog.Logger
}

// Broker is all of a node's clients. It belongs to the main loop.
type Broker struct {
	Options
	// Shards are in the order of the loop's.
	Shards    []*Shard
	main      *loop.Loop
	startedAt time.Time
	// boot is 0 while clients are turned away.
	boot ident.Boot
	// accessVersion rises with each change of what anyone may do.
	accessVersion uint64
	quotas        quotas
	raises        raises
	// streamAddresses is nil until the listeners are open. They have been proposed in the boot advertisedIn.
	streamAddresses *StreamAddresses
	advertisedIn    ident.Boot

	// These count clients on all shards: those that have been given a shard, those that have connected, and those that are open.
	assigned, connected atomic.Uint64
	open                atomic.Int64

	// memoryLow is set while the whole process is over its limit.
	memoryLow  bool
	shareTimer *loop.Timer
	// Shards start the timer by mail. These say that it is about to fire at once, or at all.
	shareAsked, shareStarted atomic.Bool
	sweptAt                  time.Time
}

// A Shard is the clients of one loop. It has its own end of each part that all use.
type Shard struct {
	*Broker
	Consensus consensus.Proxy
	Router    *route.Router
	Courier   *courier.Port
	Random    *rand.Rand

	loop    *loop.Loop
	clients roster[*Client]
	// topicPatterns are those that have been needed since the last change of rights.
	topicPatterns map[topicRight]pattern.Pattern
	work          work
	spreader      spreader
	// fanouts has those of all its clients.
	fanouts map[*fanout]struct{}
	// subscriptions are those that end with their sessions, or begin at a queue's further parts.
	subscriptions ration
	meters        meters
	lastRank      uint64
	header        Header // scratch
}

// New makes a Broker, which turns clients away until Begin.
func New(l *loop.Loop, options Options) *Broker {
	b := &Broker{Options: options, main: l, startedAt: l.Now(), accessVersion: 1}
	b.quotas = quotas{broker: b, used: map[catalog.Quota]int{}, requests: map[catalog.Quota]*request{}}
	b.shareTimer = l.NewTimer(b.shareMemory)
	b.raises = raises{broker: b, timer: l.NewTimer(b.raises.review)}
	for number, each := range l.Shards() {
		var seed [32]byte
		for i := range seed {
			seed[i] = byte(b.Random.Uint64())
		}
		s := &Shard{
			Broker: b, loop: each, subscriptions: ration{loop: each}, fanouts: map[*fanout]struct{}{},
			Consensus: b.Consensus.On(each), Router: b.Router.Share(), Courier: b.Courier.Ports[number], Random: rand.New(rand.NewChaCha8(seed)),
		}
		s.spreader = spreader{shard: s, chosen: map[ident.Queue]ident.Queue{}}
		s.meters = meters{shard: s, vhosts: map[string]*vhostTraffic{}, protocols: map[string]*protocolMeters{}, counts: Counts{Failures: map[courier.Failure]int{}}}
		s.meters.flushing, b.Shards = each.NewTask(s.meters.flush), append(b.Shards, s)
	}
	return b
}

// NextShard returns the number of the shard for a new client. Any goroutine may ask.
func (b *Broker) NextShard() int { return loop.ShardOf(b.assigned.Add(1), len(b.Shards)) }

// allClients lists them, so that any may be closed.
func (b *Broker) allClients() (all []*Client) {
	for _, s := range b.Shards {
		all = slices.AppendSeq(all, s.clients.all)
	}
	return all
}

// Serving reports whether clients are taken.
func (b *Broker) Serving() bool { return b.boot != 0 }

// Begin starts to serve under a boot.
func (b *Broker) Begin(boot ident.Boot) {
	b.boot = boot
	b.quotas.begin(boot)
	b.raises.underWay = map[ident.Queue]bool{}
	b.raises.timer.Start(raiseInterval)
	b.advertise()
}

// End disconnects every client, and turns new ones away.
func (b *Broker) End(reason string) {
	b.boot = 0
	for _, c := range b.allClients() {
		c.disconnect(refusal.Errorf(refusal.Disconnected, "%s", reason))
	}
}

// Idle reports whether no client is left.
func (b *Broker) Idle() bool { return b.Memory.Clients.Load() == 0 }

// Draining reports whether the node sends its clients elsewhere. The HTTP API still works.
func (b *Broker) Draining() bool {
	self := b.Catalog.Member(b.Node)
	return self != nil && self.Draining
}

var errDrained = refusal.Errorf(refusal.Disconnected, "this node is drained; connect to another")

// Update closes the clients whose user or vhost has gone. It comes before anything else hears of the changes.
func (b *Broker) Update(changes *catalog.Changes) {
	if b.Shards[0].meters.countQueues(changes.Queues); len(changes.Members) > 0 && b.Draining() {
		for _, c := range slices.Collect(b.Clients) {
			c.disconnect(errDrained)
		}
	}
	if changes.Access {
		b.accessVersion++
		for _, s := range b.Shards {
			s.topicPatterns = nil
			s.meters.forgetVhosts()
		}
		for _, c := range b.allClients() {
			c.reviewRights()
		}
	}
	b.raises.update(changes.Queues)
	b.updateStreams(changes)
	b.quotas.update(changes) // last, since those that it lets in must have their new rights
}

// Clients yields the open clients, without those of the HTTP API. None may be closed meanwhile.
func (b *Broker) Clients(yield func(*Client) bool) {
	for _, s := range b.Shards {
		for c := range s.clients.all {
			if c.state == clientOpen && !c.internal && !yield(c) {
				return
			}
		}
	}
}

// uptime is a clock that never jumps.
func (b *Shard) uptime() time.Duration { return b.loop.Now().Sub(b.startedAt) }

func (b *Shard) generateName(prefix string) string {
	const alphabet, length = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 26
	name := []byte(prefix)
	for range length {
		name = append(name, alphabet[b.Random.IntN(len(alphabet))])
	}
	return string(name)
}
