package streams_test

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

// lookUp returns the address of a stream's owner, and then those of its other copies.
func (s session) lookUp(stream string) (addresses []string) {
	s.t.Helper()
	f, err := s.Call(s.Request(wire.Metadata).Texts([]string{stream}))
	s.check(err)
	nodes := map[uint16]string{}
	for range f.Count() {
		reference, host := f.Short(), f.Text()
		nodes[reference] = net.JoinHostPort(host, strconv.Itoa(int(f.Long())))
	}
	f.Count()
	f.Text()
	harness.Equal(s.t, "code", wire.Code(f.Short()), wire.OK)
	addresses = append(addresses, nodes[f.Short()])
	for range f.Count() {
		addresses = append(addresses, nodes[f.Short()])
	}
	return addresses
}

// roles returns the owner of a stream with two copies, the node with the other one, and the third.
func roles(cluster *harness.Cluster, stream string) (owner, backup, outsider *harness.Node) {
	cluster.Nodes[0].AwaitQueue(stream, "two copies", func(q schema.Queue) bool { return len(q.Online) == 2 })
	queue := cluster.Nodes[0].Queue(stream)
	owner = cluster.Node(queue.Node)
	backup = cluster.Node(queue.Members[1-slices.Index(queue.Members, queue.Node)])
	return owner, backup, cluster.Others(owner, backup)[0]
}

func TestAnyNodeServesAStreamThroughAFailoverAndARestart(t *testing.T) {
	cluster := start(t, 3)
	channel := client.Open(t, cluster.Nodes[0].URL())
	harness.Equal(t, "default factor", cluster.Nodes[0].Queue(declare(channel, nil)).ReplicationFactor, 3)
	stream := declare(channel, amqp091.Table{"x-replication-factor": 2})
	owner, backup, outsider := roles(cluster, stream)

	s, atCopy, elsewhere := dial(t, outsider), dial(t, backup), dial(t, outsider)
	harness.Eventually(t, func() error {
		if got := s.lookUp(stream); !slices.Equal(got, []string{owner.StreamAddress, backup.StreamAddress}) {
			return fmt.Errorf("the addresses are %v", got)
		}
		return nil
	})
	s.check(s.Declare(0, "orders", stream))
	s.publish(0, 100)
	s.check(s.Store("billing", stream, 42))
	s.check(client.Failure(s.Stored("billing", stream)))
	overAMQP := readFrom(t, outsider, stream, "first")
	for _, reader := range []session{atCopy, elsewhere} {
		reader.check(reader.Subscribe(0, stream, streamclient.First, 2))
		reader.receives(0, client.Numbers(0, 100)...)
	}

	owner.Kill()
	s.publish(90, 200)
	atCopy.receives(100, client.Numbers(100, 200)...)
	elsewhere.receives(100, client.Numbers(100, 200)...)
	overAMQP.Expect(client.Numbers(0, 200)...)

	harness.KillAll(backup, outsider)
	cluster.Start()
	owner.AwaitDepth(stream, 200, 0)
	s = dial(t, owner)
	stored, err := s.Stored("billing", stream)
	s.check(err)
	harness.Equal(t, "stored offset", stored, 42)
	s.check(s.Declare(0, "orders", stream))
	s.publish(150, 201)
	readFrom(t, owner, stream, "first").Expect(client.Numbers(0, 201)...)
}

func TestAMoveKeepsOffsetsAndTellsTheOldOwnersClients(t *testing.T) {
	cluster := start(t, 2)
	from, to := cluster.Nodes[0], cluster.Nodes[1]
	s, reader := dial(t, from), dial(t, to)
	stream := s.create("orders", "replication-factor", "1", "queue-leader-locator", "client-local")
	// The backlog is in segments by the time of the move.
	const count = 600
	bodies := client.Large(count, 50_000)
	for i, body := range bodies {
		s.check(s.Publish(0, uint64(i), []byte(body)))
	}
	s.confirms(0, count)
	reader.check(reader.Subscribe(0, stream, streamclient.At(count), 1))

	if output, status := from.Command("queue", "move", stream, "--to", to.Name); status != 0 {
		t.Fatal(output)
	}
	harness.Equal(t, "updated stream", s.expect(wire.MetadataUpdate).Text, stream)
	harness.Equal(t, "owner's address", s.lookUp(stream)[0], to.StreamAddress)
	s.check(s.Declare(0, "orders", stream))
	s.publish(count-5, count+1)
	reader.receives(count, strconv.Itoa(count))

	to.Stop()
	to.Start()
	from.AwaitDepth(stream, count+1, 0)
	readers := []*client.Consumer{readFrom(t, from, stream, "first"), readFrom(t, to, stream, "1h"), readFrom(t, to, stream, 400)}
	readers[0].Expect(bodies...)
	readers[1].Expect(bodies[:10]...)
	readers[2].Expect(bodies[400:]...)
}
