package broker

import (
	"cmp"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// countTimeout is how long a delete waits for the number of messages. It must work without the owner.
const countTimeout = 2 * time.Second

// QueueStatus is a queue's name, its ready messages and its consumers.
type QueueStatus struct {
	Name                string
	Messages, Consumers int
}

// DeclareQueue makes a queue, unless an equivalent one exists. With an empty name, the broker gives it one.
type DeclareQueue struct {
	Name                           string
	Durable, AutoDelete, Exclusive bool
	Arguments                      field.Table
	// Home, unless 0, is the node that is to own a new queue.
	Home ident.Node

	naming topology.Naming
}

func (r *DeclareQueue) attempt(c *call, answer func(QueueStatus) error) error {
	b, client := c.shard, c.session.client
	if strings.HasPrefix(r.Name, ReplyPrefix) {
		return InspectQueue{r.Name}.attempt(c, answer)
	}
	if r.Name = clean(r.Name); r.Name == "" {
		r.Name, r.naming = b.generateName(topology.GeneratedPrefix), topology.ByBroker
	}
	if err := c.rights.onQueue(configure, r.Name); err != nil {
		return err
	}
	command := &catalog.DeclareQueue{Seed: b.Random.Uint64(), Home: r.Home, Definition: catalog.Definition{
		Vhost: c.rights.vhost.Name, Name: r.Name, Durable: r.Durable, AutoDelete: r.AutoDelete, Arguments: r.Arguments,
	}}
	if c.charge(r.Arguments); r.Exclusive {
		command.Exclusive = client.id
	}
	record, err := b.Defaults.DeclareQueue(c.rights.vhost, command, r.naming)
	if record == nil && err != nil {
		return err
	}
	if !c.caughtUp {
		b.meters.churn.queuesDeclared.Add(b.loop.Now(), 1)
	}
	if record != nil {
		if c.charge(record.Arguments); record.Exclusive != command.Exclusive {
			err = c.locked(record)
		}
		return redeclare(c, record, err, answer)
	}
	if settings, _ := command.Settings(); settings.DeadLetters != nil {
		if err := cmp.Or(c.rights.onQueue(read, r.Name), c.rights.onExchange(write, settings.DeadLetters.Exchange)); err != nil {
			return err
		}
	}
	for _, member := range b.Catalog.Members() {
		if member.Health.Alive() && b.Consensus.Contact(member.ID).Refused {
			command.Avoid = append(command.Avoid, member.ID)
		}
	}
	client.hasExclusive = client.hasExclusive || r.Exclusive
	return c.propose(catalog.Command{DeclareQueue: command}, func(outcome catalog.Outcome) error {
		switch vhost := c.rights.vhost; outcome {
		case catalog.NoRoom:
			return refusal.Errorf(refusal.NoRoom, "no running node can hold %s", c.rights.queueText(r.Name))
		case catalog.OverLimit:
			return refusal.Errorf(refusal.Invalid, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", r.Name, vhost.Name, vhost.Limits[catalog.MaxQueues])
		default:
			return answer(QueueStatus{Name: r.Name})
		}
	})
}

// redeclare asks the owner before it refuses for a clash: the queue may be about to go with its node or its last consumer.
func redeclare(c *call, record *catalog.Queue, clash error, answer func(QueueStatus) error) error {
	if clash == nil {
		return inspect(c, record.Name, answer)
	}
	line := c.shard.Courier.Handle(record.ID)
	if line == nil {
		return c.down(record)
	}
	line.Status(courier.AtOnce, c.answered(record, func(courier.Answer) error { return clash }))
	return nil
}

// InspectQueue asks for the status of a queue that exists.
type InspectQueue struct{ Name string }

func (r InspectQueue) attempt(c *call, answer func(QueueStatus) error) error {
	// Any client may ask about a reply queue, which is how servers learn whether a caller still waits.
	if strings.HasPrefix(r.Name, ReplyPrefix) {
		if r.Name != ReplyPrefix && c.rights.vhost.Queue(r.Name) == nil {
			return c.notFound(c.rights.queueText(r.Name))
		}
		return answer(QueueStatus{Name: r.Name, Consumers: 1})
	}
	if err := anyRight(c.rights.onQueue, clean(r.Name)); err != nil {
		return err
	}
	return inspect(c, clean(r.Name), answer)
}

func inspect(c *call, name string, answer func(QueueStatus) error) error {
	return c.withLine(name, func(record *catalog.Queue, line *courier.Handle) error {
		if c.unsettled(record.Created) {
			return c.catchUp()
		}
		line.Status(c.order(), c.answered(record, func(status courier.Answer) error {
			return answer(QueueStatus{record.Name, status.Count, status.Consumers})
		}))
		return nil
	})
}

// PurgeQueue removes a queue's ready messages, and counts them.
type PurgeQueue struct{ Name string }

func (r PurgeQueue) attempt(c *call, answer func(int) error) error {
	return c.reading(r.Name, func(record *catalog.Queue, line *courier.Handle) error {
		line.Purge(c.order(), c.answered(record, func(purged courier.Answer) error { return answer(purged.Count) }))
		return nil
	})
}

// DeleteQueue deletes a queue if it exists, and counts its ready messages.
type DeleteQueue struct {
	Name              string
	IfUnused, IfEmpty bool
}

func (r DeleteQueue) attempt(c *call, answer func(int) error) error {
	name := clean(r.Name)
	remove := func(command catalog.Command, messages int) error {
		return c.propose(command, func(catalog.Outcome) error {
			answered := then(c, answer) // behind the cancels of its consumers, and the confirms of its publishes
			c.shard.Courier.AfterNotices(command.DeleteQueue.Queue, func() { answered(messages) })
			return nil
		})
	}
	switch err := c.rights.onQueue(configure, name); {
	case err != nil:
		return err
	case c.rights.vhost.Queue(name) == nil && !c.caughtUp:
		return c.catchUp() // another client's delete may not have reached every node
	case c.rights.vhost.Queue(name) == nil:
		return answer(0)
	case !r.IfEmpty && !r.IfUnused:
		return c.withQueue(name, func(record *catalog.Queue) error { return deleteAnyway(c, record, remove) })
	}
	return c.withLine(name, func(record *catalog.Queue, line *courier.Handle) error {
		line.Delete(r.IfUnused, r.IfEmpty, c.order(), c.answered(record, func(checked courier.Answer) error {
			switch checked.Outcome {
			case rpc.InUse:
				return refusal.Errorf(refusal.Invalid, "%s in use", c.rights.queueText(name))
			case rpc.NotEmpty:
				return refusal.Errorf(refusal.Invalid, "%s not empty", c.rights.queueText(name))
			default:
				return remove(finishOff(record.ID, checked), checked.Count)
			}
		}))
		return nil
	})
}

// deleteAnyway gives the owner some time to count the messages, and to send its dead letters.
func deleteAnyway(c *call, record *catalog.Queue, remove func(catalog.Command, int) error) error {
	command, line := catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: record.ID}}, c.shard.Courier.Handle(record.ID)
	if line == nil {
		return remove(command, 0)
	}
	proposed := false
	counted := then(c, func(messages int) error {
		if proposed {
			return nil
		}
		proposed = true
		return remove(command, messages)
	})
	timer := c.shard.loop.After(countTimeout, func() { counted(0) })
	line.Status(c.order(), func(status courier.Answer) {
		timer.Stop()
		line.Drain(func() { counted(status.Count) })
	})
	return nil
}
