package broker

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// StreamAddresses are where clients reach a node's stream protocol.
type StreamAddresses = catalog.StreamAddresses

// AdvertiseStreams says what this node's are. It comes before the first client of that protocol.
func (b *Broker) AdvertiseStreams(addresses StreamAddresses) {
	b.streamAddresses = &addresses
	b.advertise()
}

// advertise tells the other nodes, once all can understand it.
func (b *Broker) advertise() {
	own := b.streamAddresses
	if own != nil && b.boot != 0 && b.advertisedIn != b.boot && b.Catalog.Spoken() >= catalog.StreamProtocol && b.Catalog.Member(b.Node).Streams != *own {
		b.advertisedIn = b.boot
		b.Consensus.Insist(catalog.Command{Since: catalog.StreamProtocol, Advertise: own}, nil)
	}
}

// ProducerStatus is one of a client's publishers to a stream, at one moment.
type ProducerStatus struct {
	ID           int
	Stream, Name string
	ProducerCounts
}

// ProducerCounts are of messages.
type ProducerCounts struct{ Published, Confirmed, Errored uint64 }

// WatchStreams has a function called whenever a Stream of the client's may have gone, gone down or moved. Another lists its producers.
func (c *Client) WatchStreams(changed func(), producers func() []ProducerStatus) {
	c.streamsChanged, c.producers = changed, producers
}

// Producers is empty for a client of another protocol.
func (c *Client) Producers() []ProducerStatus {
	if c.producers == nil {
		return nil
	}
	return c.producers()
}

func (b *Broker) updateStreams(changes *catalog.Changes) {
	if len(changes.Members) > 0 {
		b.advertise()
	}
	if own := b.streamAddresses; own == nil || *own == (StreamAddresses{}) || len(changes.Members) == 0 &&
		!slices.ContainsFunc(changes.Queues, func(change catalog.QueueChange) bool { return change.Old != nil && change.Old.IsStream() }) {
		return
	}
	for _, c := range b.allClients() {
		if c.streamsChanged != nil && c.state == clientOpen {
			c.streamsChanged()
		}
	}
}

// StreamAddress is the one by which the client should have come.
func (c *Client) StreamAddress() string { return c.choose(*c.shard.streamAddresses) }

func (c *Client) choose(addresses StreamAddresses) string {
	if c.transport.Peer().TLS != nil {
		return addresses.TLS
	}
	return addresses.Plain
}

// addressOf is this node's own for one that would not serve the client. Any node serves any stream.
func (c *Client) addressOf(node ident.Node) string {
	if member := c.shard.Catalog.Member(node); node != c.shard.Node && member.Health == catalog.Running && !member.Draining && !member.Leaving {
		return cmp.Or(c.choose(member.Streams), c.StreamAddress())
	}
	return c.StreamAddress()
}

// A Stream is one that a client has looked up.
type Stream struct {
	Name   string
	client *Client
	id     ident.Queue
	// owned and copied say what this node had of it then.
	owned, copied bool
	// The user could write to it as of the access version allowedIn.
	allowedIn uint64
}

// FindStream looks up a stream that is up. It needs the permission to write to it or to read it, or else either.
type FindStream struct {
	Name            string
	ToWrite, ToRead bool
}

func (r FindStream) attempt(c *call, answer func(*Stream) error) error {
	name := clean(r.Name)
	if mayRead, mayWrite := c.rights.onQueue(read, name), c.rights.onQueue(write, name); mayWrite != nil && (r.ToWrite || !r.ToRead && mayRead != nil) {
		return mayWrite
	} else if mayRead != nil && r.ToRead {
		return mayRead
	}
	return c.withStream(name, func(p part) error {
		node := c.shard.Node
		return answer(&Stream{Name: name, client: c.session.client, id: p.record.ID, owned: p.record.Owner == node, copied: slices.Contains(p.record.Copies, node)})
	})
}

// withStream takes another type of queue for none at all.
func (c *call) withStream(name string, next func(part) error) error {
	if record := c.rights.vhost.Queue(name); record == nil || !record.IsStream() {
		return c.notFound("stream " + c.rights.queueText(name))
	}
	return c.withParts(name, func(_ *catalog.Queue, parts []part) error { return next(parts[0]) })
}

// Addresses returns where the stream is best written to, and the other places where it is best read.
func (s *Stream) Addresses() (owner string, others []string) {
	c := s.client
	record := c.shard.Catalog.Queue(s.id)
	owner = c.addressOf(record.Owner)
	for _, node := range record.InSync {
		if address := c.addressOf(node); address != owner && !slices.Contains(others, address) {
			others = append(others, address)
		}
	}
	return owner, others
}

// Gone reports whether the stream has been deleted, or is down.
func (s *Stream) Gone() bool { return !s.client.shard.Courier.Reaches(s.id) }

// Moved reports whether a client that came here to write to the stream, or else to read it, is now better served at another address.
func (s *Stream) Moved(writes bool) bool {
	c := s.client
	record := c.shard.Catalog.Queue(s.id)
	if record == nil || c.addressOf(record.Owner) == c.StreamAddress() {
		return false
	}
	return writes && s.owned || !writes && s.copied && !slices.Contains(record.Copies, c.shard.Node)
}

// Track sends a tracked message to a stream. It has some messages in it, and gets one confirm.
// One without any stores an offset, which needs only the permission to read.
func (p *Publisher) Track(s *Stream, tracked message.Message, count int) error {
	b, rights := p.session.shard, &p.session.client.rights
	if count == 0 {
		if err := rights.onQueue(read, s.Name); err != nil {
			return err
		}
	} else if s.allowedIn != b.accessVersion {
		if err := rights.onQueue(write, s.Name); err != nil {
			return err
		}
		s.allowedIn = b.accessVersion
	}
	if count > 0 {
		p.session.countPublish(nil, true)
		p.session.count(meter.Publish, count-1)
		p.session.count(meter.Route, count-1)
	}
	b.Courier.Count(s.id, meter.Publish, count-1) // the courier counts it as one
	b.Router.Charge(count + len(tracked)/bytesPerStep)
	p.send(&draft{message: tracked}, []ident.Queue{s.id})
	return nil
}

// CountConfirmed takes the number of messages in a tracked one that has been stored.
func (p *Publisher) CountConfirmed(count int) { p.session.count(meter.Confirm, count) }

// ErrUnknownName is the result of a Seek for a name that the stream does not remember.
var ErrUnknownName = errors.New("the stream has no number under that name")

// Seek returns the numbers of some places in a stream.
type Seek struct {
	Stream string
	Places []Place
}

func (r Seek) attempt(c *call, answer func([]uint64) error) error {
	name := clean(r.Stream)
	if err := c.rights.onQueue(read, name); err != nil {
		return err
	}
	return c.withStream(name, func(p part) error { return r.next(c, p, nil, answer) })
}

func (r Seek) next(c *call, p part, numbers []uint64, answer func([]uint64) error) error {
	if len(numbers) == len(r.Places) {
		return answer(numbers)
	}
	p.line.Seek(r.Places[len(numbers)], c.order(), c.answered(p.record, func(found courier.Answer) error {
		if found.Outcome == rpc.Unknown {
			return ErrUnknownName
		}
		return r.next(c, p, append(numbers, uint64(found.ID)), answer)
	}))
	return nil
}

// DeleteStream is DeleteQueue for a stream that must exist.
type DeleteStream struct{ Name string }

func (r DeleteStream) attempt(c *call, answer func(None) error) error {
	name := clean(r.Name)
	if err := c.rights.onQueue(configure, name); err != nil {
		return err
	} else if record := c.rights.vhost.Queue(name); record == nil || !record.IsStream() {
		return c.notFound("stream " + c.rights.queueText(name))
	}
	return DeleteQueue{Name: name}.attempt(c, func(int) error { return answer(None{}) })
}

// ErrExists refuses to create what is there already.
var ErrExists = errors.New("it exists already")

// CreateStream is DeclareQueue for a stream that must be new. Its arguments lack the type.
type CreateStream struct {
	Name      string
	Arguments field.Table
}

func (r CreateStream) attempt(c *call, answer func(None) error) error {
	if name := clean(r.Name); name == "" || len(name) > math.MaxUint8 || topology.ByClient.Reserved(name) {
		return refusal.Errorf(refusal.Invalid, "a stream's name has 1 to %d bytes, and does not begin with '%s'", math.MaxUint8, topology.ReservedPrefix)
	}
	declare := &DeclareQueue{Name: r.Name, Durable: true, Arguments: slices.Clip(r.Arguments).With(catalog.ArgumentType, field.String(string(catalog.Stream)))}
	return declare.attempt(c, func(status QueueStatus) error {
		if !status.Created {
			return ErrExists
		}
		return answer(None{})
	})
}
