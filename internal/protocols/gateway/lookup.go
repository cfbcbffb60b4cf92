package gateway

import (
	"crypto/rand"
	"math"
	"strings"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

var lineBreaks = strings.NewReplacer("\n", "", "\r", "")

func generateName(prefix string) string { return prefix + rand.Text() }

func count(n int) uint32 { return uint32(min(n, math.MaxUint32)) }

func (ch *channel) vhost() *catalog.Vhost {
	g := ch.gateway
	if g.lastVhost == nil || g.lastVhost.Name != ch.conn.vhost || g.lastVhostAt != g.Catalog.Index() {
		g.lastVhost, g.lastVhostAt = g.Catalog.Vhost(ch.conn.vhost), g.Catalog.Index()
	}
	return g.lastVhost
}

func (ch *channel) queueText(name string) string {
	return topology.QueueText(ch.conn.vhost, name)
}

func (ch *channel) exchangeText(name string) string {
	return topology.ExchangeText(ch.conn.vhost, name)
}

func noMajority() *codec.Error {
	return codec.Errorf(codec.InternalError, "a majority of the cluster's nodes did not answer in time, so queues, exchanges and bindings cannot change; try again when they are back")
}

// propose waits for a command, and begins the method again if the catalog had moved on.
func (ch *channel) propose(command catalog.Command, next func(catalog.Outcome) *codec.Error) *codec.Error {
	ch.gateway.Consensus.Propose(command, then(ch, func(outcome catalog.Outcome) *codec.Error {
		switch outcome {
		case catalog.NoMajority:
			return noMajority()
		case catalog.Unspoken:
			return codec.Errorf(codec.NotImplemented, "%v", catalog.ErrUnspoken)
		case catalog.Outdated:
			ch.caughtUp = true
			return ch.carryOut()
		default:
			return next(outcome)
		}
	}))
	return nil
}

// catchUp begins the method again once this node, and every other in touch, is up to date.
func (ch *channel) catchUp() *codec.Error {
	return ch.propose(catalog.Command{}, func(catalog.Outcome) *codec.Error {
		ch.caughtUp = true
		return ch.carryOut()
	})
}

// unsettled reports whether a record is so new that some node in touch may not have it.
func (ch *channel) unsettled(created catalog.Index) bool {
	return created > ch.gateway.Consensus.Settled() && !ch.caughtUp
}

// mayBeBehind reports whether what this node lacks may exist all the same.
func (ch *channel) mayBeBehind() bool { return !ch.caughtUp && !ch.gateway.Consensus.InTouch() }

func (ch *channel) notFound(what string) *codec.Error {
	if ch.mayBeBehind() {
		return ch.catchUp()
	}
	return codec.Errorf(codec.NotFound, "no %s", what)
}

// queueName reads the empty name as the channel's last declared queue.
func (ch *channel) queueName(name string) (string, *codec.Error) {
	if name != "" {
		return lineBreaks.Replace(name), nil
	}
	if ch.lastQueue == "" {
		return "", codec.Errorf(codec.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

func (ch *channel) locked(record *catalog.Queue) *codec.Error {
	return codec.Errorf(codec.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", ch.queueText(record.Name))
}

func (ch *channel) down(record *catalog.Queue) *codec.Error {
	kind := "durable"
	if !record.Durable {
		kind = "transient"
	}
	return codec.Errorf(codec.NotFound, "home node '%s' of %s %s is down or inaccessible", ch.gateway.Catalog.Name(record.Owner), kind, ch.queueText(record.Name))
}

// withQueue goes on with a queue that exists and that this connection may use.
func (ch *channel) withQueue(name string, next func(*catalog.Queue) *codec.Error) *codec.Error {
	name, err := ch.queueName(name)
	if err != nil {
		return err
	}
	switch record := ch.vhost().Queue(name); {
	case record == nil:
		return ch.notFound(ch.queueText(name))
	case record.Delays != "":
		return codec.Errorf(codec.AccessRefused, "%s holds the delayed messages of %s", ch.queueText(name), ch.exchangeText(record.Delays))
	case record.IsExclusive() && record.Exclusive != ch.conn.id:
		return ch.locked(record)
	default:
		return next(record)
	}
}

// withLine is withQueue for a queue that must also be up.
func (ch *channel) withLine(name string, next func(*catalog.Queue, *courier.Line) *codec.Error) *codec.Error {
	return ch.withQueue(name, func(record *catalog.Queue) *codec.Error {
		if line := ch.gateway.Courier.Line(record.ID); line != nil {
			return next(record, line)
		}
		return ch.down(record)
	})
}

// order keeps a call behind this channel's publishes.
func (ch *channel) order() courier.Order { return ch.unanswered > 0 }

// answered waits for a queue's owner, and goes on if the queue is still there.
func (ch *channel) answered(record *catalog.Queue, next func(courier.Answer) *codec.Error) func(courier.Answer) {
	return then(ch, func(answer courier.Answer) *codec.Error {
		switch answer.Outcome {
		case rpc.Gone:
			return ch.carryOut()
		case rpc.Dying:
			return ch.propose(finishOff(record.ID, answer), func(catalog.Outcome) *codec.Error { return ch.carryOut() })
		case rpc.TimedOut:
			return ch.down(record)
		case rpc.NoMajority:
			return noMajority()
		default:
			return next(answer)
		}
	})
}

// finishOff repeats the delete that a queue's owner has proposed, in order to wait for it.
func finishOff(id ident.Queue, answer courier.Answer) catalog.Command {
	return catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: id, Epoch: answer.Epoch, IfEmpty: true}}
}
