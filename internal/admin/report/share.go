package report

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
	"github.com/warrenmq/warren/internal/storage/store"
)

// Question says which parts of its Share a node is to give.
type Question struct {
	Node bool `json:"node,omitempty"`
	// Queues asks about all of them, or those of Vhost, or just Queue. Totals asks for their sums.
	Queues bool        `json:"queues,omitempty"`
	Totals bool        `json:"totals,omitempty"`
	Vhost  string      `json:"vhost,omitempty"`
	Queue  ident.Queue `json:"queue,omitempty"`
	// Moving narrows Queues to those that have moves.
	Moving bool `json:"moving,omitempty"`
	// Some narrows Queues to these. Measure asks for a Ranking.
	Some    []ident.Queue `json:"some,omitempty"`
	Measure string        `json:"measure,omitempty"`
	// Exchanges is more of Vhosts.
	Vhosts    bool `json:"vhosts,omitempty"`
	Exchanges bool `json:"exchanges,omitempty"`

	// Connections, Channels and Consumers are those that Filter picks.
	Filter      Filter `json:"filter,omitzero"`
	Connections bool   `json:"connections,omitempty"`
	Channels    bool   `json:"channels,omitempty"`
	Consumers   bool   `json:"consumers,omitempty"`
	// Sessions are those of AMQP 1.0, and Publishers those of the stream protocol.
	Sessions   bool `json:"sessions,omitempty"`
	Publishers bool `json:"publishers,omitempty"`
	Lags       bool `json:"lags,omitempty"`
	// Tracking names a stream whose owner is to give that.
	Tracking ident.Queue `json:"tracking,omitempty"`
	Order

	Usage *catalog.Access `json:"usage,omitempty"`
}

// An Order is for each node's operator. It travels with a question, where the first release expects it.
type Order struct {
	// Reason, unless empty, is why the connections are to be closed.
	Reason string `json:"reason,omitempty"`
	// OnlyOf, unless empty, is the one user whose connections may be.
	OnlyOf string `json:"only_of,omitempty"`
}

// Share is what one node knows.
type Share struct {
	Process   *schema.Process   `json:"process,omitempty"`
	Serving   bool              `json:"serving,omitempty"`
	Listeners []schema.Listener `json:"listeners,omitempty"`
	Counts    broker.Counts     `json:"counts,omitzero"`
	Failovers int               `json:"failovers,omitempty"`
	// LostMessages were given up as damaged.
	LostMessages int `json:"lost_messages,omitempty"`

	// Depths are those of the queues that the node leads, and Traffic is what its own clients have had with any.
	Depths  []host.Depth                  `json:"depths,omitempty"`
	Traffic map[ident.Queue]QueueTraffic  `json:"traffic,omitempty"`
	Totals  map[string]schema.QueueTotals `json:"totals,omitempty"`
	Ranking Ranking                       `json:"ranking,omitzero"`
	// Held has the publishes that the node holds for the queues asked about.
	Held map[ident.Queue]holding.Held `json:"held,omitempty"`
	// Lags say how far behind the slowest of the node's readers of each stream is.
	Lags map[ident.Queue]uint64 `json:"lags,omitempty"`
	// Stored is the node's copy of the one queue that was asked about.
	Stored *host.Stored                   `json:"stored,omitempty"`
	Vhosts map[string]*broker.VhostCounts `json:"vhosts,omitempty"`

	Connections []schema.Connection      `json:"connections,omitempty"`
	Channels    []*schema.Channel        `json:"channels,omitempty"`
	Sessions    []schema.Session         `json:"sessions,omitempty"`
	Consumers   []Consumer               `json:"consumers,omitempty"`
	Publishers  []schema.StreamPublisher `json:"publishers,omitempty"`
	Tracking    *schema.Tracking         `json:"tracking,omitempty"`
	Usage       broker.Usage             `json:"usage,omitzero"`
}

// QueueTraffic is what has passed between a node and a queue.
type QueueTraffic struct {
	Readings  meter.Readings `json:"readings"`
	QuietFrom time.Time      `json:"quiet_from"`
}

// Own gives this node's Share. In the iteration in which that begins it lends the catalog, so the share has no queue that the catalog lacked.
func (r *Reporter) Own(q Question, read func(*catalog.Catalog)) (*Share, error) {
	var own *gathering
	if err := r.Read(func(c *catalog.Catalog) {
		own = r.gather(q)
		read(c)
	}); err != nil {
		return nil, err
	}
	return r.finish(own)
}

func (r *Reporter) gatherNode(s *Share) {
	o := &r.options
	s.Serving, s.Listeners, s.Counts, s.Failovers = r.serves(), slices.Clone(r.listeners), o.Broker.Counts(), o.Host.Failovers()
	s.LostMessages = o.Host.LostMessages() + o.Holder.LostMessages()
	s.Process = &schema.Process{
		Version: version.Warren, OSPid: strconv.Itoa(os.Getpid()), UptimeMillis: r.loop.Now().Sub(r.started).Milliseconds(),
		Processors: runtime.NumCPU(), Goroutines: runtime.NumGoroutine(), Memory: r.memory, MemoryLimit: o.MemoryLimit, MemoryAlarm: r.memoryLow,
		DiskFree: o.Host.Store.DiskFree(), DiskFreeLimit: o.DiskFreeLimit, DiskFreeAlarm: o.Host.Store.Pressure() == store.DiskLow,
	}
	s.Process.HeldMessages, s.Process.HeldBytes = o.Holder.Totals()
	s.Process.Unanswered = o.Courier.Unanswered()
	for _, name := range o.Broker.Logins.Mechanisms {
		s.Process.Mechanisms = append(s.Process.Mechanisms, schema.Feature{Name: name, Description: "SASL " + name, Enabled: true})
	}
}

// queues lists every part of the queues that a question is about, each queue's together.
func (r *Reporter) queues(q Question) (records []*catalog.Queue) {
	c := r.options.Catalog
	if q.Moving {
		return c.MovingQueues()
	} else if q.Queue != 0 || len(q.Some) > 0 {
		return c.Parts(slices.DeleteFunc(append(definitions.Each(q.Some, c.Queue), c.Queue(q.Queue)), func(record *catalog.Queue) bool { return record == nil })...)
	}
	for _, vhost := range c.Vhosts() {
		if q.Vhost == "" || q.Vhost == vhost.Name {
			records = append(records, vhost.Queues()...)
		}
	}
	return c.Parts(records...)
}
