package catalog

import (
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
)

// Index is the position of an entry in the Raft log.
type Index uint64

// Health is the Raft leader's verdict on a member's boot.
type Health string

const (
	// Joining members have not registered a boot yet.
	Joining Health = "joining"
	Running Health = "running"
	// Suspect members are silent, or their disks have stalled. Nothing of theirs is destroyed.
	Suspect Health = "suspect"
	// Lost ends a boot. Only a new registration brings the member back.
	Lost Health = "lost"
	// Removed members were replaced or forgotten. Their records stay, to name the home of their queues.
	Removed Health = "removed"
)

// Alive reports whether the member's boot has begun and not ended.
func (h Health) Alive() bool { return h == Running || h == Suspect }

// Member is a node of the cluster.
type Member struct {
	ID      ident.Node `json:"id"`
	Name    string     `json:"name"`
	Address string     `json:"address,omitempty"`
	Boot    ident.Boot `json:"boot,omitempty"`
	// Registered is where Boot began.
	Registered Index `json:"registered,omitempty"`
	// Restored says that Boot began on files older than the boot before.
	Restored bool `json:"restored,omitempty"`
	// Token is drawn by the process that registered Boot, which knows it by that.
	Token    uint64 `json:"token,omitempty"`
	Health   Health `json:"health"`
	DiskFull bool   `json:"disk_full,omitempty"`
	// A Witness votes and holds no queues.
	Witness bool `json:"witness,omitempty"`
	// Leaving members are shutting down, and hand their queues over.
	Leaving bool `json:"leaving,omitempty"`
	// Draining members give their queues and their vote to others, and take no clients. It outlasts a boot.
	Draining bool `json:"draining,omitempty"`
	// Zone is empty for a node that shares its fate with no other.
	Zone string `json:"zone,omitempty"`
	// Protocol is the highest version of commands and frames that the member knows.
	Protocol int `json:"protocol,omitempty"`
	// Streams is zero unless the member takes the stream protocol.
	Streams StreamAddresses `json:"streams,omitzero"`
}

// Holds reports whether queues are meant to live on the member, lost or not. It may be nil.
func (m *Member) Holds() bool {
	return m != nil && m.Boot != 0 && m.Health != Removed && !m.Witness && !m.Draining
}

// ExchangeType is how an exchange matches its bindings.
type ExchangeType string

// The exchange types.
const (
	Direct         ExchangeType = "direct"
	Fanout         ExchangeType = "fanout"
	Topic          ExchangeType = "topic"
	Headers        ExchangeType = "headers"
	ConsistentHash ExchangeType = "x-consistent-hash"
	// Delayed exchanges hold messages back, and then match as their DelayedType says.
	Delayed ExchangeType = "x-delayed-message"

	DelayedType = "x-delayed-type"
)

// Exchange is an exchange's definition. The default exchange has no record.
type Exchange struct {
	Vhost      string       `json:"vhost"`
	Name       string       `json:"name"`
	Type       ExchangeType `json:"type"`
	Durable    bool         `json:"durable,omitempty"`
	AutoDelete bool         `json:"auto_delete,omitempty"`
	Internal   bool         `json:"internal,omitempty"`
	Arguments  field.Table  `json:"arguments,omitempty"`
	Created    Index        `json:"created,omitempty"`
	Applied    *Applied     `json:"applied,omitempty"`
	// A Delayed exchange keeps its messages in Queue, which has Factor and MinCopies.
	Queue     ident.Queue `json:"queue,omitempty"`
	Factor    int         `json:"factor,omitempty"`
	MinCopies int         `json:"min_copies,omitempty"`
}

// Matching is how the exchange matches its bindings.
func (e *Exchange) Matching() ExchangeType {
	if e.Type != Delayed {
		return e.Type
	}
	kind, _ := e.Arguments.Get(DelayedType)
	return ExchangeType(kind.Data)
}

// Binding leads from an exchange to a queue or, if Queue is 0, to an exchange.
type Binding struct {
	Vhost    string      `json:"vhost"`
	Source   string      `json:"source"`
	Queue    ident.Queue `json:"queue,omitempty"`
	Exchange string      `json:"exchange,omitempty"`
	Key      string      `json:"key,omitempty"`
	// Arguments are sorted, since they are part of the binding's identity.
	Arguments field.Table `json:"arguments,omitempty"`
	Created   Index       `json:"created,omitempty"`
}

// Connection names a client connection within the cluster.
type Connection struct {
	Boot   ident.Boot `json:"boot"`
	Number uint64     `json:"number"`
}

// Definition is what a client declared of a queue.
type Definition struct {
	Vhost      string `json:"vhost"`
	Name       string `json:"name"`
	Durable    bool   `json:"durable,omitempty"`
	AutoDelete bool   `json:"auto_delete,omitempty"`
	// Exclusive is the connection that the queue is exclusive to, or zero.
	Exclusive Connection  `json:"exclusive,omitzero"`
	Arguments field.Table `json:"arguments,omitempty"`
	// Delays names the exchange whose delayed messages the queue holds. No client may use such a queue.
	Delays string `json:"delays,omitempty"`
	// Factor is the number of copies asked for, where that is above 1.
	Factor int `json:"factor,omitempty"`
	// MinCopies is 0 for the default.
	MinCopies int `json:"min_copies,omitempty"`
	// Partitions is the number of parts asked for, where that is above 1. It came with PartsProtocol.
	Partitions int `json:"partitions,omitempty"`
}

// Queue is a queue's definition and where it lives.
type Queue struct {
	ID ident.Queue `json:"id"`
	Definition
	Grant
	// Part is nil unless the queue is partitioned.
	Part *Part `json:"part,omitempty"`
	// Applied is nil if no policy matches. It may set Factor and MinCopies, so what was declared is kept here.
	Applied      *Applied `json:"applied,omitempty"`
	OwnFactor    int      `json:"own_factor,omitempty"`
	OwnMinCopies int      `json:"own_min_copies,omitempty"`
	// Inherited is what a queue that Warren has made asks for at least, for the sake of the queues that it serves.
	Inherited Safety `json:"inherited,omitzero"`
	// Interim, unless 0, caps the default minimum until a raised factor has been reached that far.
	Interim int `json:"interim,omitempty"`
	// Persisted says that the owner has all of the queue on disk, transient messages too, and
	// journals every entry. Only then does the queue get other copies, or keep its timeline.
	Persisted bool `json:"secured,omitempty"`
	// Copies are the nodes assigned to store the queue, the owner among them.
	Copies []ident.Node `json:"copies"`
	// Version rises with every change of the record.
	Version uint64 `json:"version"`
	// Timeline is the last epoch that may have lacked what the one before had
	// delivered. Publishes, deliveries and copies carry over only within a timeline.
	Timeline ident.Epoch `json:"lineage,omitempty"`
	Created  Index       `json:"created"`
	// Granted is where a replicated queue last got a new epoch.
	Granted Index `json:"granted,omitempty"`
	// Successor is the in-sync copy that the owner is to hand over to, or 0.
	Successor ident.Node `json:"successor,omitempty"`
	// Pinned queues are where their users asked, and do not move for the sake of balance.
	Pinned bool `json:"pinned,omitempty"`
	// Attracted is the owner or the successor that the queue's traffic has called for, or 0. Balance does not undo that.
	Attracted ident.Node `json:"attracted,omitempty"`
	// Moves are carried out in order.
	Moves []Move `json:"moves,omitempty"`
	// Offers gather while no copy is in sync.
	Offers []Offer `json:"offers,omitempty"`
	// Gaps are what the queue waits for from copies that are not in sync. With LossAccepted, its owner is to give that up.
	Gaps         []Gap `json:"gaps,omitempty"`
	LossAccepted bool  `json:"loss_accepted,omitempty"`
	// Opened is the last epoch whose owner has said that it serves. It says so only where that is awaited.
	Opened ident.Epoch `json:"opened,omitempty"`
	// Surveyed is the last epoch that began with a gap. What a copy has of earlier ones is fetched before its repair.
	Surveyed ident.Epoch `json:"surveyed,omitempty"`
	// Consumed says that a replicated auto-delete queue has had a consumer.
	Consumed bool `json:"consumed,omitempty"`
}

// Grant is the catalog's word on who leads a queue.
type Grant struct {
	Owner ident.Node  `json:"owner"`
	Boot  ident.Boot  `json:"boot"`
	Epoch ident.Epoch `json:"epoch"`
	// InSync lists the copies that hold every committed entry.
	InSync []ident.Node `json:"in_sync"`
}

// ReplyPrefix begins the names of the exclusive queues that stand behind direct reply-to.
const ReplyPrefix = "amq.rabbitmq.reply-to"

// QueueType is what a queue was declared as. One engine serves them all.
type QueueType string

// The values of ArgumentType.
const (
	ArgumentType = "x-queue-type"

	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// Type is what the queue was declared as.
func (d *Definition) Type() QueueType {
	if value, set := d.Arguments.Get(ArgumentType); set {
		return QueueType(value.Data)
	}
	return Classic
}

// IsExclusive reports whether the queue belongs to one connection.
func (d *Definition) IsExclusive() bool { return d.Exclusive != Connection{} }

// IsReply reports whether the queue stands behind direct reply-to.
func (d *Definition) IsReply() bool { return strings.HasPrefix(d.Name, ReplyPrefix) }

// Internal reports whether the broker made the queue for its own use.
func (d *Definition) Internal() bool { return d.Delays != "" || d.IsReply() }

// Survives reports whether the queue outlives its nodes' processes.
func (d *Definition) Survives() bool { return d.Durable && !d.IsExclusive() }
