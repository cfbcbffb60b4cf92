package streams_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

func TestOverTheStreamProtocol(t *testing.T) {
	node := start(t, 1).Nodes[0]
	for name, test := range map[string]func(*testing.T, *harness.Node){
		"codes": codes, "duplicates": duplicates, "sub-batches": subBatches, "credit": credit, "unread output": unreadOutput, "single active consumer": singleActive,
		"both protocols": bothProtocols, "permissions": permissions, "bad frames": badFrames, "API": streamRoutes, "super streams": superStreams,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, node)
		})
	}
}

func codes(t *testing.T, node *harness.Node) {
	s := dial(t, node)
	stream, queue := s.create("name"), client.Open(t, node.URL()).Declare(client.Queue{Name: client.Name("plain"), Durable: true})
	s.refused(s.Create(stream), wire.StreamExists)
	s.refused(s.Create(client.Name("odd"), "max-age", "soon"), wire.PreconditionFailed)
	s.refused(s.Create("amq.stream"), wire.PreconditionFailed)
	s.refused(s.Declare(0, "", stream), wire.PreconditionFailed)
	s.refused(s.Declare(1, "name", stream), wire.PreconditionFailed)
	for _, other := range []string{"missing", queue} {
		s.refused(s.Declare(1, "", other), wire.NoStream)
		s.refused(s.Subscribe(0, other, streamclient.First, 1), wire.NoStream)
		s.refused(s.Delete(other), wire.NoStream)
	}
	s.refused(client.Failure(s.Stored("nobody", stream)), wire.NoOffset)
	s.check(s.Subscribe(0, stream, streamclient.First, 1))
	s.refused(s.Subscribe(0, stream, streamclient.First, 1), wire.SubscriptionExists)
	s.check(s.Credit(9, 1))
	harness.Equal(t, "code", s.expect(wire.Credit|wire.Response).Code, wire.NoSubscription)

	s.check(dial(t, node).Delete(stream))
	harness.Equal(t, "updated stream", s.expect(wire.MetadataUpdate).Text, stream)
	s.check(s.Publish(0, 0, []byte("late")))
	harness.Equal(t, "code", s.expect(wire.PublishError).Code, wire.NoPublisher)
}

func duplicates(t *testing.T, node *harness.Node) {
	s := dial(t, node)
	stream := s.create("orders")
	s.publish(0, 5)
	s.publish(3, 8)
	again := dial(t, node)
	again.check(again.Declare(0, "orders", stream))
	last, err := again.Sequence("orders", stream)
	s.check(err)
	harness.Equal(t, "sequence", last, 7)
	again.publish(6, 10)
	s.check(s.Subscribe(0, stream, streamclient.First, 1))
	s.receives(0, client.Numbers(0, 10)...)
}

func subBatches(t *testing.T, node *harness.Node) {
	s := dial(t, node)
	stream := s.create("")
	var plain wire.Builder
	for _, body := range client.Numbers(0, 100) {
		plain = streamclient.AppendMessage(plain, []byte(body))
	}
	send := func(id uint64, compression wire.Compression, size int, data []byte) {
		s.check(s.Send(wire.Begin(nil, wire.Publish, 1).Octet(0).Long(1).LongLong(id).Octet(0x80 | uint8(compression)<<4).Short(100).Long(uint32(size)).Bytes(data)))
	}
	send(0, wire.Uncompressed, len(plain.Data), plain.Data)
	s.confirms(0, 1)
	for compression, pack := range map[wire.Compression]func(io.Writer) io.WriteCloser{
		wire.Gzip:   func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		wire.Snappy: func(w io.Writer) io.WriteCloser { return s2.NewWriter(w, s2.WriterSnappyCompat()) },
		wire.LZ4:    func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		wire.Zstd:   func(w io.Writer) io.WriteCloser { encoder, _ := zstd.NewWriter(w); return encoder },
	} {
		var packed bytes.Buffer
		writer := pack(&packed)
		s.check(client.Failure(writer.Write(plain.Data)))
		s.check(writer.Close())
		for _, wrongSize := range []int{len(plain.Data) - 1, len(plain.Data) + 1, 1 << 31} {
			send(9, compression, wrongSize, packed.Bytes())
			harness.Equal(t, "code", s.expect(wire.PublishError).Code, wire.PreconditionFailed)
		}
		send(uint64(compression), compression, len(plain.Data), packed.Bytes())
		s.confirms(int(compression), int(compression)+1)
	}
	reader := readFrom(t, node, stream, "first")
	for range 5 {
		reader.Expect(client.Numbers(0, 100)...)
	}
	node.AwaitDepth(stream, 500, 0)
}

func credit(t *testing.T, node *harness.Node) {
	s, reader := dial(t, node), dial(t, node)
	stream := s.create("")
	reader.check(reader.Subscribe(0, stream, streamclient.First, 1))
	s.publish(0, 2)
	harness.Equal(t, "messages in the chunk", reader.expect(wire.Deliver).Count, 2)
	s.publish(2, 4)
	harness.Equal(t, "lag without credit", *node.Queue(stream).ConsumerDetails[0].Lag, 2)
	reader.check(reader.Credit(0, 1))
	reader.receives(2, "2", "3")

	early := dial(t, node)
	early.check(early.Subscribe(0, stream, streamclient.At(1000), 1))
	s.publish(4, 5)
	early.receives(4, "4")
}

func unreadOutput(t *testing.T, node *harness.Node) {
	s, reader := dial(t, node), dial(t, node)
	stream, body := s.create(""), client.Large(1, 900_000)[0]
	const subscriptions = 100
	for number := range uint8(subscriptions) {
		reader.check(reader.Subscribe(number, stream, streamclient.First, 1))
	}
	s.check(s.Publish(0, 0, []byte(body)))
	s.confirms(0, 1)
	// A reader that comes later has its turn after those.
	readFrom(t, node, stream, "first").Expect(body)
	if pending := harness.Get[schema.Connection](node, "/api/connections/"+url.PathEscape(reader.LocalAddr().String()+" -> "+node.StreamAddress)).SendPending; pending > 4*len(body) {
		t.Errorf("%d bytes wait for a client that does not read", pending)
	}
	served := map[uint8]bool{}
	for len(served) < subscriptions {
		served[reader.expect(wire.Deliver).Number] = true
	}
}

func singleActive(t *testing.T, node *harness.Node) {
	s := dial(t, node)
	stream := s.create("")
	s.publish(0, 3)
	join := func() session {
		member := dial(t, node)
		member.check(member.Subscribe(0, stream, streamclient.First, 5, "single-active-consumer", "true", "name", "billing"))
		return member
	}
	first, second := join(), join()
	first.check(first.Resume(first.expect(wire.ConsumerUpdate), streamclient.At(1)))
	first.receives(1, "1", "2")
	first.check(first.Store("billing", stream, 2))
	s.publish(3, 4)
	first.receives(3, "3")
	first.check(first.Close())

	update := second.expect(wire.ConsumerUpdate)
	harness.Equal(t, "active", update.Active, true)
	stored, err := second.Stored("billing", stream)
	second.check(err)
	second.check(second.Resume(update, streamclient.At(stored+1)))
	second.receives(3, "3")
}

func bothProtocols(t *testing.T, node *harness.Node) {
	s, channel := dial(t, node), client.Open(t, node.URL())
	stream := s.create("")
	s.check(s.Send(streamclient.AppendMessage(wire.Begin(nil, wire.Publish, 2).Octet(0).Long(1).LongLong(0).Text("red"), []byte("filtered"))))
	s.confirms(0, 1)
	channel.SendMessage("", stream, amqp091.Publishing{Body: []byte("classic"), MessageId: "the id", Headers: amqp091.Table{"x-stream-filter-value": "blue"}})

	deliveries := readFrom(t, node, stream, "first").Expect("filtered", "classic")
	harness.Equal(t, "filter value", deliveries[0].Headers["x-stream-filter-value"], any("red"))
	s.check(s.Subscribe(0, stream, streamclient.First, 1, "filter.0", "blue"))
	chunk := s.expect(wire.Deliver)
	harness.Equal(t, "offset", chunk.First, 1)
	harness.Match(t, "message", string(chunk.Entries), "…the id…classic")
}

func permissions(t *testing.T, node *harness.Node) {
	put := func(path, document string) {
		harness.Check(t, node.TryRequest(t.Context(), http.MethodPut, path, document, nil))
	}
	stream := dial(t, node).create("")
	put("/api/users/writer", `{"password":"secret","tags":"management"}`)
	put("/api/permissions/%2F/writer", `{"configure":"^$","write":".*","read":"^$"}`)
	logIn := func(password, vhost string) (session, error) {
		socket, err := net.Dial("tcp", node.StreamAddress)
		harness.Check(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		s := session{streamclient.New(socket), t}
		return s, s.LogIn("writer", password, vhost)
	}
	s, err := logIn("wrong", "/")
	s.refused(err, wire.LoginRefused)
	s, err = logIn("secret", "other")
	s.refused(err, wire.VhostRefused)
	s, err = logIn("secret", "/")
	s.check(err)
	s.refused(s.Create("new"), wire.AccessRefused)
	s.refused(s.Delete(stream), wire.AccessRefused)
	s.refused(s.Subscribe(0, stream, streamclient.First, 1), wire.AccessRefused)
	s.refused(client.Failure(s.Stored("name", stream)), wire.AccessRefused)
	harness.Equal(t, "status of tracking", node.Request(url.UserPassword("writer", "secret"), "/api/stream/%2F/"+stream+"/tracking").Status, http.StatusUnauthorized)
	s.check(s.Declare(0, "", stream))
	s.publish(0, 1)
	put("/api/permissions/%2F/writer", `{"configure":"^$","write":"^$","read":"^$"}`)
	s.check(s.Publish(0, 1, []byte("revoked")))
	harness.Equal(t, "code", s.expect(wire.PublishError).Code, wire.AccessRefused)
}

func badFrames(t *testing.T, node *harness.Node) {
	for want, frames := range map[wire.Code][][]byte{
		wire.FrameTooLarge: {{0xff, 0xff, 0xff, 0xff}},
		wire.UnknownFrame: {
			{0, 0, 0, 0}, wire.Begin(nil, 999, 1).End(), wire.Begin(nil, wire.Create, 7).End(), wire.Begin(nil, wire.Create, 1).Long(1).Short(50).End(),
			wire.Begin(nil, wire.Publish, 1).Octet(0).Long(1 << 30).End(), wire.Begin(nil, wire.Open, 1).Long(1).Text("/").End(),
		},
	} {
		for _, frame := range frames {
			s := dial(t, node)
			s.check(client.Failure(s.Write(frame)))
			harness.Equal(t, fmt.Sprintf("code for %x", frame), s.expect(wire.Close).Code, want)
		}
	}
}

func streamRoutes(t *testing.T, node *harness.Node) {
	s := dial(t, node)
	stream := s.create("orders")
	s.publish(0, 3)
	s.check(s.Store("billing", stream, 1))
	s.check(s.Subscribe(7, stream, streamclient.First, 1, "name", "billing"))
	s.receives(0, "0", "1", "2")
	s.check(client.Failure(s.Stored("billing", stream)))

	publisher := harness.Get[[]schema.StreamPublisher](node, "/api/stream/publishers/%2F/"+stream)[0]
	harness.Equal(t, "publisher", fmt.Sprint(publisher.Reference, publisher.Published, publisher.Confirmed), "orders3 3")
	path := "/api/stream/connections/%2F/" + url.PathEscape(publisher.Connection.Name)
	harness.Equal(t, "protocol", harness.Get[schema.Connection](node, path).Protocol, "stream")
	consumer := harness.Get[[]schema.StreamConsumer](node, path+"/consumers")[0]
	harness.Equal(t, "consumer", fmt.Sprint(consumer.ID, consumer.Offset, *consumer.Lag, consumer.Consumed, consumer.Credits, consumer.Properties), "7 2 0 3 1 map[name:billing]")
	tracking := harness.Get[schema.Tracking](node, "/api/stream/%2F/"+stream+"/tracking")
	if !maps.Equal(tracking.Offsets, map[string]uint64{"billing": 1}) || !maps.Equal(tracking.Writers, map[string]uint64{"orders": 2}) {
		t.Errorf("the tracking is %+v", tracking)
	}
	harness.Check(t, node.TryRequest(t.Context(), http.MethodDelete, path, "", nil))
	s.expect(wire.Close)
}

func superStreams(t *testing.T, node *harness.Node) {
	s, name := dial(t, node), client.Name("invoices")
	harness.Check(t, node.TryRequest(t.Context(), http.MethodPut, "/api/stream/super-streams/%2F/"+name, `{"binding-keys":"us, eu"}`, nil))
	listed, err := s.Call(s.Request(wire.Partitions).Text(name))
	s.check(err)
	harness.Equal(t, "partitions", fmt.Sprint(listed.Texts()), fmt.Sprintf("[%[1]s-us %[1]s-eu]", name))
	routed, err := s.Call(s.Request(wire.Route).Text("eu").Text(name))
	s.check(err)
	harness.Equal(t, "route", fmt.Sprint(routed.Texts()), "["+name+"-eu]")

	// Two members of a group get one stream each.
	members := []session{dial(t, node), dial(t, node)}
	for _, member := range members {
		for i, key := range []string{"-us", "-eu"} {
			member.check(member.Subscribe(uint8(i), name+key, streamclient.First, 1, "single-active-consumer", "true", "name", "group", "super-stream", name))
		}
	}
	for i, want := range []string{"0 true", "1 true", "1 false"} {
		update := members[0].expect(wire.ConsumerUpdate)
		harness.Equal(t, fmt.Sprint("update ", i), fmt.Sprint(update.Number, update.Active), want)
		members[0].check(members[0].Resume(update, streamclient.First))
	}
	update := members[1].expect(wire.ConsumerUpdate)
	harness.Equal(t, "the second member's update", fmt.Sprint(update.Number, update.Active), "1 true")

	s.check(client.Failure(s.Call(s.Request(wire.DeleteSuperStream).Text(name))))
	node.AwaitNoQueue(name + "-eu")
}
