package broker

import (
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// A Request is something that a client asks for, and that may have to wait for the catalog or for a queue's owner.
// Its result is a T. The requests are this package's structs with an attempt method.
type Request[T any] interface {
	// attempt is made again whenever the state that the last one rested on has changed. It ends, now or
	// later, with an error or with answer. That returns nil, so that a step can return it like any other.
	attempt(c *call, answer func(T) error) error
}

// None is the result of a request that has no more to say than that it worked.
type None struct{}

// Do carries out a request, which it may change. Done may be called at once, and is not called if the session is closed first.
func Do[T any](s *Session, request Request[T], done func(T, error)) {
	answer := func(result T) error {
		done(result, nil)
		return nil
	}
	c := &call{session: s, shard: s.shard, rights: &s.client.rights}
	c.again = func() error { return request.attempt(c, answer) }
	c.fail = func(err error) { done(*new(T), err) }
	if err := c.again(); err != nil {
		c.fail(err)
	}
}

// A call is a request under way.
type call struct {
	session *Session
	shard   *Shard
	rights  *rights
	// caughtUp is set once the call has waited for the catalog.
	caughtUp bool
	again    func() error
	fail     func(error)
}

// then returns the callback that goes on with a call's next step.
func then[T any](c *call, next func(T) error) func(T) {
	return func(result T) {
		if c.session.state != sessionOpen {
			return
		}
		if err := next(result); err != nil {
			c.fail(err)
		}
	}
}

var lineBreaks = strings.NewReplacer("\n", "", "\r", "")

// clean takes the line breaks out of a name, as RabbitMQ does.
func clean(name string) string { return lineBreaks.Replace(name) }

// charge counts a request's many looks at some arguments, so that large tables end an iteration.
func (c *call) charge(arguments field.Table) {
	const stepsPerByte = 4
	c.shard.Router.Charge(stepsPerByte * len(arguments))
}

var errNoMajority = refusal.Errorf(refusal.NoMajority, "a majority of the cluster's nodes did not answer in time, so queues, exchanges and bindings cannot change; try again when they are back")

// propose waits for a command, and makes another attempt if the catalog had moved on.
func (c *call) propose(command catalog.Command, next func(catalog.Outcome) error) error {
	c.shard.Consensus.Propose(command, then(c, func(outcome catalog.Outcome) error {
		switch outcome {
		case catalog.NoMajority:
			return errNoMajority
		case catalog.Unspoken:
			return refusal.Errorf(refusal.Unsupported, "%v", catalog.ErrUnspoken)
		case catalog.Outdated:
			c.caughtUp = true
			return c.again()
		default:
			return next(outcome)
		}
	}))
	return nil
}

// catchUp makes another attempt once this node, and every other in touch, is up to date.
func (c *call) catchUp() error {
	return c.propose(catalog.Command{}, func(catalog.Outcome) error {
		c.caughtUp = true
		return c.again()
	})
}

// unsettled reports whether a record is so new that some node in touch may not have it.
func (c *call) unsettled(created catalog.Index) bool {
	return created > c.shard.Consensus.Settled() && !c.caughtUp
}

// mayBeBehind reports whether what this node lacks may exist all the same.
func (c *call) mayBeBehind() bool { return !c.caughtUp && !c.shard.Consensus.InTouch() }

func (c *call) notFound(what string) error {
	if c.mayBeBehind() {
		return c.catchUp()
	}
	return refusal.Errorf(refusal.NotFound, "no %s", what)
}

func (c *call) locked(record *catalog.Queue) error {
	return refusal.Errorf(refusal.Locked, "cannot obtain exclusive access to locked %s. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", c.rights.queueText(record.Name))
}

func (c *call) down(record *catalog.Queue) error {
	kind := "durable"
	if !record.Durable {
		kind = "transient"
	}
	return refusal.Errorf(refusal.Down, "home node '%s' of %s %s is down or inaccessible", c.shard.Catalog.Name(record.Owner), kind, c.rights.queueText(record.Name))
}

// withQueue goes on with a queue that exists and that this client may use.
func (c *call) withQueue(name string, next func(*catalog.Queue) error) error {
	switch record := c.rights.vhost.Queue(name); {
	case record == nil:
		return c.notFound(c.rights.queueText(name))
	case record.Delays != "":
		return refusal.Errorf(refusal.Forbidden, "%s holds the delayed messages of %s", c.rights.queueText(name), c.rights.exchangeText(record.Delays))
	case record.IsExclusive() && record.Exclusive != c.session.client.id:
		return c.locked(record)
	default:
		return next(record)
	}
}

// order keeps a call behind the session's publishes, and that of a link behind those of the other links.
func (c *call) order() courier.Order {
	s := c.session
	return s.Publisher.unanswered > 0 || s.link != nil && s.client.Input.unanswered > 0
}

// answered waits for a queue's owner, and goes on if the queue is still there.
func (c *call) answered(record *catalog.Queue, next func(courier.Answer) error) func(courier.Answer) {
	return then(c, func(answer courier.Answer) error {
		switch answer.Outcome {
		case rpc.Gone:
			return c.again()
		case rpc.Dying:
			return c.propose(finishOff(record.ID, answer), func(catalog.Outcome) error { return c.again() })
		case rpc.TimedOut:
			return c.down(record)
		case rpc.NoMajority:
			return errNoMajority
		default:
			return next(answer)
		}
	})
}

// finishOff repeats the delete that a queue's owner has proposed, in order to wait for it.
func finishOff(id ident.Queue, answer courier.Answer) catalog.Command {
	return catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: id, Epoch: answer.Epoch, IfEmpty: true}}
}
