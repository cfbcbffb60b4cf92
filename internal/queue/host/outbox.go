package host

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// An Outbox takes a queue's dead letters and due messages to other queues. It belongs to one epoch.
type Outbox interface {
	// Redirect follows the queue's settings.
	Redirect(*catalog.Settings)
	// Add takes messages whose death is committed. Inherited ones come from an earlier epoch.
	Add(reason message.Reason, ids *message.Set, inherited bool)
	// Discard lets go of messages that cannot be read, and adds them to removed.
	Discard(ids message.Range, removed *message.Set)
	// Forget says that the removal of messages which it has sent is committed, so that no owner will send them again.
	Forget(ids *message.Set)
	// Work sends what it can.
	Work()
	// Len counts its messages. It is Busy while some are about to reach queues that are up, and those are Flying once sent.
	Len() int
	Busy() bool
	Flying() bool
	Close()
}

// Source is the queue that an outbox's messages are stored in.
type Source interface {
	// Read returns a message, or false if it has to be fetched first.
	Read(message.ID) (message.Message, bool)
	// DeathEpoch returns the epoch in which a message has died, or 0 if it is to go without a stamp.
	DeathEpoch(message.ID) ident.Epoch
	// Sent says that messages may be removed.
	Sent(message.Range)
	// Wake asks for a call of Work.
	Wake()
	// OpenSetAside asks for the queue that keeps the messages which this one sets aside.
	OpenSetAside()
	// Unroutable says why a message stays until the topology changes.
	Unroutable(error)
}
