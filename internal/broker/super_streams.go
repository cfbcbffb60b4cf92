package broker

import (
	"cmp"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A super stream is an exchange whose bindings lead to streams, as on RabbitMQ. Clients choose among those themselves.

const (
	argumentSuperStream, argumentOrder = "x-super-stream", "x-stream-partition-order"
	// MaxPartitions bounds the streams of a super stream.
	MaxPartitions = 1000
)

// partitionsOf lists the streams that an exchange is bound to, in their order.
func partitionsOf(c *catalog.Catalog, vhost *catalog.Vhost, exchange string) (streams []*catalog.Queue) {
	order := func(binding *catalog.Binding) int64 {
		return (&catalog.Arguments{Table: binding.Arguments}).Integer(argumentOrder, math.MaxInt64, 0, math.MaxInt64)
	}
	for _, binding := range slices.SortedStableFunc(slices.Values(vhost.BindingsFrom(exchange)), func(a, b *catalog.Binding) int { return cmp.Compare(order(a), order(b)) }) {
		if record := c.Queue(binding.Queue); record != nil && record.IsStream() {
			streams = append(streams, record)
		}
	}
	return streams
}

// Partitions names the streams of a super stream. With a Key, it names those that the key leads to.
type Partitions struct {
	SuperStream string
	Key         []byte
}

func (r Partitions) attempt(c *call, answer func([]string) error) error {
	b, vhost, name := c.shard, c.rights.vhost, clean(r.SuperStream)
	exchange := vhost.Exchange(name)
	if err := c.rights.onExchange(write, name); err != nil && (r.Key != nil || !c.rights.may(read, name)) {
		return err
	} else if exchange == nil {
		return c.notFound(c.rights.exchangeText(name))
	}
	var streams []*catalog.Queue
	if r.Key == nil {
		streams = partitionsOf(b.Catalog, vhost, name)
	} else {
		queues, err := b.Router.Route(vhost, exchange, &route.Message{Key: r.Key})
		if err != nil {
			return refusal.Errorf(refusal.Invalid, "%v", err)
		}
		for _, id := range queues {
			streams = append(streams, b.Catalog.Queue(id))
		}
	}
	var names []string
	for _, record := range streams {
		if record.IsStream() {
			names = append(names, record.Name)
		}
	}
	b.Router.Charge(len(streams))
	return answer(names)
}

// A step is one of several requests that make up another.
type step func(s *Session, done func(error))

func stepOf[T any](request Request[T]) step {
	return func(s *Session, done func(error)) { Do(s, request, func(_ T, err error) { done(err) }) }
}

// takeSteps ends at the first error, and says how many have worked.
func takeSteps(s *Session, steps []step, taken int, done func(taken int, err error)) {
	if taken == len(steps) {
		done(taken, nil)
		return
	}
	steps[taken](s, func(err error) {
		if err != nil {
			done(taken, err)
		} else {
			takeSteps(s, steps, taken+1, done)
		}
	})
}

// CreateSuperStream makes an exchange, some streams, and a binding with a key to each. If one fails, it removes what it has made.
type CreateSuperStream struct {
	Name          string
	Streams, Keys []string
	Arguments     field.Table
}

func (r CreateSuperStream) attempt(c *call, answer func(None) error) error {
	vhost, name := c.rights.vhost, clean(r.Name)
	tooLong := func(text string) bool { return len(text) > math.MaxUint8 }
	if err := c.rights.onExchange(configure, name); err != nil {
		return err
	}
	switch count := len(r.Streams); {
	case name == "" || tooLong(name) || topology.ByClient.Reserved(name) || slices.ContainsFunc(r.Keys, tooLong):
		return refusal.Errorf(refusal.Invalid, "a super stream's name and keys have up to %d bytes, and its name does not begin with '%s'", math.MaxUint8, topology.ReservedPrefix)
	case count == 0 || count > MaxPartitions || count != len(r.Keys) || count != len(slices.Compact(slices.Sorted(slices.Values(r.Streams)))):
		return refusal.Errorf(refusal.Invalid, "a super stream has 1 to %d different streams, and a binding key for each", MaxPartitions)
	case vhost.Exchange(name) != nil || slices.ContainsFunc(r.Streams, func(stream string) bool { return vhost.Queue(clean(stream)) != nil }):
		return ErrExists
	}
	steps := []step{stepOf(DeclareExchange{Name: name, Type: string(catalog.Direct), Durable: true, Arguments: field.Table{}.With(argumentSuperStream, field.Bool(true))})}
	undo := []step{stepOf(DeleteExchange{Name: name})}
	for _, stream := range r.Streams {
		steps, undo = append(steps, stepOf(CreateStream{stream, r.Arguments})), append(undo, stepOf(DeleteStream{stream}))
	}
	for i, stream := range r.Streams {
		steps = append(steps, stepOf(Bind{Source: name, Destination: stream, Key: r.Keys[i], Arguments: field.Table{}.With(argumentOrder, field.Int(int64(i)))}))
	}
	takeSteps(c.session, steps, 0, func(taken int, failure error) {
		if failure == nil {
			_ = answer(None{}) // it returns nil
			return
		}
		takeSteps(c.session, undo[:min(taken, len(undo))], 0, func(int, error) { c.fail(failure) })
	})
	return nil
}

// DeleteSuperStream deletes a super stream's streams, and then its exchange.
type DeleteSuperStream struct{ Name string }

func (r DeleteSuperStream) attempt(c *call, answer func(None) error) error {
	name := clean(r.Name)
	if err := c.rights.onExchange(configure, name); err != nil {
		return err
	} else if c.rights.vhost.Exchange(name) == nil {
		return c.notFound(c.rights.exchangeText(name))
	} else if topology.ByClient.Reserved(name) {
		return refusal.Errorf(refusal.Invalid, "%s is no super stream", c.rights.exchangeText(name))
	}
	var steps []step
	for _, record := range partitionsOf(c.shard.Catalog, c.rights.vhost, name) {
		if err := c.rights.onQueue(configure, record.Name); err != nil {
			return err
		}
		steps = append(steps, stepOf(DeleteQueue{Name: record.Name}))
	}
	takeSteps(c.session, append(steps, stepOf(DeleteExchange{Name: name})), 0, func(_ int, err error) {
		if err != nil {
			c.fail(err)
		} else {
			_ = answer(None{}) // it returns nil
		}
	})
	return nil
}
