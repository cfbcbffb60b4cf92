package stream

import (
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

// commands are those of an open connection, but for Publish, Heartbeat and Close.
var commands = map[wire.Key]func(*connection, *wire.Frame){
	wire.DeclarePublisher: declarePublisher, wire.DeletePublisher: deletePublisher, wire.QuerySequence: querySequence,
	wire.Subscribe: subscribe, wire.Unsubscribe: unsubscribe, wire.Credit: credit, wire.ConsumerUpdate | wire.Response: updated,
	wire.StoreOffset: storeOffset, wire.QueryOffset: queryOffset, wire.ResolveOffset: resolveOffset, wire.StreamStats: streamStats,
	wire.Create: create, wire.Delete: deleteStream, wire.CreateSuperStream: createSuperStream, wire.DeleteSuperStream: deleteSuperStream,
	wire.Metadata: metadata, wire.Route: route, wire.Partitions: partitions, wire.ExchangeVersions: exchangeVersions,
	wire.SaslAuthenticate: updateSecret,
}

func exchangeVersions(c *connection, f *wire.Frame) {
	correlation := f.Long()
	for range f.Count() {
		if key, _, highest := wire.Key(f.Short()), f.Short(), f.Short(); key == wire.Deliver && highest >= 2 {
			c.deliverVersion = 2
		}
	}
	if !c.whole(f) {
		return
	}
	frame := response(f.Key, correlation, wire.OK).Long(uint32(wire.ResolveOffset))
	for key := wire.DeclarePublisher; key <= wire.ResolveOffset; key++ {
		if frame = frame.Short(uint16(key)).Short(1); key == wire.Publish || key == wire.Deliver {
			frame = frame.Short(2)
		} else {
			frame = frame.Short(1)
		}
	}
	c.send(frame)
}

// updateSecret is for tokens, which expire. Passwords do not.
func updateSecret(c *connection, f *wire.Frame) {
	c.Client.Note("a new secret is refused, since passwords do not expire")
	c.send(response(f.Key, f.Long(), wire.SaslError))
}

// change answers a request with its code alone. The protocol has no room for a reason, so that is logged.
func change(c *connection, f *wire.Frame, correlation uint32, request broker.Request[broker.None], invalid error) {
	key := f.Key
	answer := func(_ broker.None, err error) {
		if code := translate(err); code != wire.OK && code != wire.StreamExists && code != wire.NoStream {
			c.Client.Note("a request is refused: " + err.Error())
		}
		c.send(response(key, correlation, translate(err)))
	}
	if c.whole(f) && invalid != nil {
		answer(broker.None{}, invalid)
	} else if f.Err == nil {
		ask(c, request, answer)
	}
}

// numeric has the arguments of a Create that are numbers, though the protocol has only strings.
var numeric = []string{"max-length-bytes", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size", "replication-factor", "min-copies"}

// readArguments gives a Create's arguments the names that they have in a declare. As on RabbitMQ, an unknown one has no effect.
func readArguments(f *wire.Frame) (arguments field.Table, err error) {
	given := f.Map()
	for _, key := range slices.Sorted(maps.Keys(given)) {
		value := field.String(given[key])
		if number, malformed := strconv.ParseInt(given[key], 10, 64); malformed == nil && slices.Contains(numeric, key) {
			value = field.Int(number)
		}
		if arguments = arguments.With("x-"+key[:min(len(key), maxName-2)], value); len(arguments) > handshakeFrameMax || key == "queue-type" {
			return nil, refusal.Errorf(refusal.Invalid, "a stream's arguments take up to %d bytes, and name no type", handshakeFrameMax)
		}
	}
	return arguments, nil
}

func create(c *connection, f *wire.Frame) {
	correlation, name := f.Long(), f.Text()
	arguments, err := readArguments(f)
	change(c, f, correlation, broker.CreateStream{Name: name, Arguments: arguments}, err)
}

func deleteStream(c *connection, f *wire.Frame) {
	correlation := f.Long()
	change(c, f, correlation, broker.DeleteStream{Name: f.Text()}, nil)
}

func createSuperStream(c *connection, f *wire.Frame) {
	correlation, request := f.Long(), broker.CreateSuperStream{Name: f.Text(), Streams: f.Texts(), Keys: f.Texts()}
	var err error
	request.Arguments, err = readArguments(f)
	change(c, f, correlation, request, err)
}

func deleteSuperStream(c *connection, f *wire.Frame) {
	correlation := f.Long()
	change(c, f, correlation, broker.DeleteSuperStream{Name: f.Text()}, nil)
}

func route(c *connection, f *wire.Frame) {
	correlation, key := f.Long(), append([]byte{}, f.Name()...)
	listPartitions(c, f, correlation, broker.Partitions{SuperStream: f.Text(), Key: key})
}

func partitions(c *connection, f *wire.Frame) {
	correlation := f.Long()
	listPartitions(c, f, correlation, broker.Partitions{SuperStream: f.Text()})
}

func listPartitions(c *connection, f *wire.Frame, correlation uint32, request broker.Partitions) {
	if key := f.Key; c.whole(f) {
		ask(c, request, func(streams []string, err error) { c.send(response(key, correlation, translate(err)).Texts(streams)) })
	}
}

// seek answers with a number for each place, which is 0 after an error.
func seek(c *connection, f *wire.Frame, stream string, places []broker.Place, answer func(numbers []uint64, err error)) {
	if c.whole(f) {
		ask(c, broker.Seek{Stream: stream, Places: places}, func(numbers []uint64, err error) { answer(append(numbers, make([]uint64, len(places))...), err) })
	}
}

func queryOffset(c *connection, f *wire.Frame) {
	correlation, name := f.Long(), f.Text()
	seek(c, f, f.Text(), []broker.Place{{Kind: broker.AtStored, Name: name}}, func(numbers []uint64, err error) {
		c.send(response(wire.QueryOffset, correlation, translate(err)).LongLong(numbers[0]))
	})
}

func querySequence(c *connection, f *wire.Frame) {
	correlation, name := f.Long(), f.Text()
	seek(c, f, f.Text(), []broker.Place{{Kind: broker.AtSequence, Name: name}}, func(numbers []uint64, err error) {
		if errors.Is(err, broker.ErrUnknownName) {
			err = nil
		}
		c.send(response(wire.QuerySequence, correlation, translate(err)).LongLong(numbers[0]))
	})
}

func resolveOffset(c *connection, f *wire.Frame) {
	correlation, stream := f.Long(), f.Text()
	answer := func(code wire.Code, offset uint64) {
		c.send(response(wire.ResolveOffset, correlation, code).Short(wire.OffsetNumber).LongLong(offset))
	}
	if place, _ := readPlace(f); place.Kind == 0 {
		answer(wire.PreconditionFailed, 0)
	} else {
		seek(c, f, stream, []broker.Place{place}, func(numbers []uint64, err error) { answer(translate(err), numbers[0]) })
	}
}

// streamStats gives -1 for what an empty stream lacks.
func streamStats(c *connection, f *wire.Frame) {
	correlation := f.Long()
	seek(c, f, f.Text(), []broker.Place{{Kind: broker.AtFirst}, {Kind: broker.AtLast}, {Kind: broker.AtNext}}, func(numbers []uint64, err error) {
		frame := response(wire.StreamStats, correlation, translate(err))
		if err != nil {
			c.send(frame.Long(0))
			return
		}
		first, lastChunk, last := numbers[0], numbers[1], numbers[2]-1
		if first >= numbers[2] {
			first, lastChunk, last = math.MaxUint64, math.MaxUint64, math.MaxUint64
		}
		frame = frame.Long(4).Text("first_chunk_id").LongLong(first).Text("last_chunk_id").LongLong(lastChunk)
		c.send(frame.Text("committed_chunk_id").LongLong(lastChunk).Text("committed_offset").LongLong(last))
	})
}

// maxLookups bounds the streams of one Metadata.
const maxLookups = 4096

// A directory is the answer to a Metadata, in the making.
type directory struct {
	conn        *connection
	correlation uint32
	// names have yet to be looked up. The others, which are count in all, are encoded in streams.
	names     []string
	count     int
	streams   wire.Builder
	addresses []string
}

func metadata(c *connection, f *wire.Frame) {
	d := &directory{conn: c, correlation: f.Long(), names: f.Texts()}
	if d.count = len(d.names); d.count > maxLookups {
		c.fail(wire.PreconditionFailed, "it asked about more than %d streams at once", maxLookups)
	} else if c.whole(f) {
		d.lookUp()
	}
}

func (d *directory) lookUp() {
	if len(d.names) == 0 {
		d.send()
		return
	}
	ask(d.conn, broker.FindStream{Name: d.names[0]}, func(found *broker.Stream, err error) {
		const noOwner = math.MaxUint16
		if d.streams = d.streams.Text(d.names[0]).Code(translate(err)); err != nil {
			d.streams = d.streams.Short(noOwner).Long(0)
		} else {
			owner, others := found.Addresses()
			d.streams = d.streams.Short(d.reference(owner)).Long(uint32(len(others)))
			for _, address := range others {
				d.streams = d.streams.Short(d.reference(address))
			}
		}
		d.names = d.names[1:]
		d.lookUp()
	})
}

func (d *directory) reference(address string) uint16 {
	if !slices.Contains(d.addresses, address) {
		d.addresses = append(d.addresses, address)
	}
	return uint16(slices.Index(d.addresses, address))
}

func (d *directory) send() {
	frame := begin(wire.Metadata | wire.Response).Long(d.correlation).Long(uint32(len(d.addresses)))
	for reference, address := range d.addresses {
		host, port, _ := net.SplitHostPort(address) // its node has made it of those
		number, _ := strconv.ParseUint(port, 10, 16)
		frame = frame.Short(uint16(reference)).Text(host).Long(uint32(number))
	}
	frame = frame.Long(uint32(d.count))
	frame.Data = append(frame.Data, d.streams.Data...)
	d.conn.send(frame)
}
