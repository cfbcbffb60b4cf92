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
	// Created says that a declare has made the queue.
	Created bool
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
	return c.propose(command.Command(), func(outcome catalog.Outcome) error {
		switch vhost := c.rights.vhost; outcome {
		case catalog.NoRoom:
			return refusal.Errorf(refusal.NoRoom, "no running node can hold %s", c.rights.queueText(r.Name))
		case catalog.OverLimit:
			return refusal.Errorf(refusal.Invalid, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", r.Name, vhost.Name, vhost.Limits[catalog.MaxQueues])
		default:
			return answer(QueueStatus{Name: r.Name, Created: true})
		}
	})
}

// redeclare asks the owner before it refuses for a clash: the queue may be about to go with its node or its last consumer.
func redeclare(c *call, record *catalog.Queue, clash error, answer func(QueueStatus) error) error {
	if clash == nil {
		return inspect(c, record.Name, answer)
	}
	parts := c.shard.reach(record)
	if len(parts) == 0 {
		return c.down(record)
	}
	ask := func(p part, done func(courier.Answer)) { p.line.Status(courier.AtOnce, done) }
	return c.askAll(parts, countPatience, ask, func([]partCount) error { return clash })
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
	return c.withParts(name, func(record *catalog.Queue, parts []part) error {
		if c.unsettled(record.Created) {
			return c.catchUp()
		}
		return c.count(parts, func(counts []partCount) error { return answer(sum(counts)) })
	})
}

// PurgeQueue removes a queue's ready messages, and counts them.
type PurgeQueue struct{ Name string }

func (r PurgeQueue) attempt(c *call, answer func(int) error) error {
	return c.reading(r.Name, func(record *catalog.Queue, parts []part) error {
		if record.IsStream() {
			return refusal.Errorf(refusal.Unsupported, "queue.purge not supported by stream queues %s", c.rights.queueText(record.Name))
		} else if err := c.missing(record, parts); err != nil {
			return err
		}
		purge := func(p part, done func(courier.Answer)) { p.line.Purge(c.order(), done) }
		purgeAll := func([]partCount) error {
			return c.askAll(parts, 0, purge, func(purged []partCount) error { return answer(sum(purged).Messages) })
		}
		if len(parts) == 1 {
			return purgeAll(nil)
		}
		// No part is purged before all have answered, so that one which has just gone down leaves the queue as it was.
		return c.askAll(parts, 0, func(p part, done func(courier.Answer)) { p.line.Status(c.order(), done) }, purgeAll)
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
	return c.withParts(name, func(record *catalog.Queue, parts []part) error {
		if record.Part != nil {
			return r.deleteParts(c, record, parts, remove)
		}
		parts[0].line.Delete(r.conditions(), c.order(), c.answered(record, func(checked courier.Answer) error {
			if checked.Outcome != rpc.OK {
				return r.refuse(c, checked.Outcome)
			}
			return remove(finishOff(record.ID, checked), checked.Count)
		}))
		return nil
	})
}

func (r DeleteQueue) conditions() rpc.Conditions {
	return rpc.Conditions{IfUnused: r.IfUnused, IfEmpty: r.IfEmpty}
}

func (r DeleteQueue) refuse(c *call, why rpc.Outcome) error {
	if why == rpc.InUse {
		return refusal.Errorf(refusal.Invalid, "%s in use", c.rights.queueText(clean(r.Name)))
	}
	return refusal.Errorf(refusal.Invalid, "%s not empty", c.rights.queueText(clean(r.Name)))
}

// deleteParts seals every part, so that the conditions hold for all at once. It counts first, since a seal pauses publishes.
func (r DeleteQueue) deleteParts(c *call, record *catalog.Queue, parts []part, remove func(catalog.Command, int) error) error {
	if err := c.missing(record, parts); err != nil {
		return err
	}
	command := &catalog.DeleteQueue{Queue: record.ID, IfEmpty: r.IfEmpty, Versions: versionsOf(parts)}
	seal := func(p part, done func(courier.Answer)) {
		p.line.Seal(r.conditions(), p.record.Version, c.order(), done)
	}
	return c.count(parts, func(counts []partCount) error {
		if status := sum(counts); r.IfEmpty && status.Messages > 0 {
			return r.refuse(c, rpc.NotEmpty)
		} else if r.IfUnused && status.Consumers > 0 {
			return r.refuse(c, rpc.InUse)
		}
		return c.askAll(parts, 0, seal, func(checked []partCount) error {
			if checked[0].Outcome != rpc.OK {
				return r.refuse(c, checked[0].Outcome)
			}
			return remove(catalog.Command{Since: catalog.PartsProtocol, DeleteQueue: command}, sum(checked).Messages)
		})
	})
}

// deleteAnyway gives the owners some time to count the messages, and to send their dead letters.
func deleteAnyway(c *call, record *catalog.Queue, remove func(catalog.Command, int) error) error {
	command, parts := catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: record.ID}}, c.shard.reach(record)
	if len(parts) == 0 {
		return remove(command, 0)
	}
	proposed, messages := false, 0
	propose := then(c, func(None) error {
		if proposed {
			return nil
		}
		proposed = true
		return remove(command, messages)
	})
	timer := c.shard.loop.After(countTimeout, func() { propose(None{}) })
	counted, drained := afterAll(len(parts), timer.Stop), afterAll(len(parts), func() { propose(None{}) })
	for _, p := range parts {
		p.line.Status(c.order(), func(status courier.Answer) {
			messages += status.Count
			counted()
			p.line.Drain(drained)
		})
	}
	return nil
}
