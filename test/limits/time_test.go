//go:build faults && linux

package limits_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	testclient "github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// idleDisk is a journal file, its spare, and a little for the catalog.
const idleDisk = 48 * mebibyte

func awaitDisk(t *testing.T, node *harness.Node, limit int64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if used := node.DiskUsage(); used > limit {
			return fmt.Errorf("the data directory has %d bytes, want at most %d", used, limit)
		}
		return nil
	})
}

func TestOneUnackedMessageDoesNotHoldTheDisk(t *testing.T) {
	node := harness.StartNode(t)
	declare(t, node, "", "orders")
	holder := wire.Open(t, node.URL())
	holder.Publish(1, &codec.BasicPublish{RoutingKey: "orders"}, message.Properties{DeliveryMode: message.Persistent}, "held")
	wire.Call[*codec.BasicGetOk](holder, 1, &codec.BasicGet{Queue: "orders"})

	// Each round outgrows the memory for messages, so that segments come and go too.
	round := load{key: "orders", count: gigabyte / 10 / (16 * kibibyte), size: 16 * kibibyte}
	for range 100 {
		harness.Check(t, round.publish(t, node))
		harness.Check(t, round.consume(t, node, round.key))
		if used := node.DiskUsage(); used > gigabyte/2 {
			t.Fatalf("the data directory has grown to %d bytes", used)
		}
	}
	awaitDisk(t, node, idleDisk)
	node.Kill()
	node.Start()
	testclient.Open(t, node.URL()).ExpectContents("orders", "held")
}

func TestQueuesUsedOnceDoNotHoldTheDisk(t *testing.T) {
	node := harness.StartNode(t)
	const workers, each = 20, 250
	queues := names("once", workers*each)
	declare(t, node, "", queues...)
	onLoop := func(use func(load) error) {
		together(t, workers, func(worker int) (err error) {
			for _, queue := range queues[worker*each:][:each] {
				err = errors.Join(err, use(load{key: queue, count: 4, size: 16 * kibibyte}))
			}
			return err
		})
	}
	onLoop(func(l load) error { return l.publish(t, node) })
	onLoop(func(l load) error { return l.consume(t, node, l.key) })
	awaitDisk(t, node, idleDisk)
}

const cyclers = 50

// expectFlat runs 150,000 cycles, and compares what is alive after the first tenth with what is at the end.
func expectFlat(t *testing.T, node *harness.Node, cycles func(worker, count int) error) {
	t.Helper()
	const workers, total = cyclers, 150_000
	alive := func() (bytes, goroutines float64) {
		for range 2 { // Pools keep their buffers through one collection.
			harness.Equal(t, "status of a heap profile", node.Request(harness.Guest(), "/debug/pprof/heap?gc=1").Status, 200)
		}
		samples := node.Scrape("/metrics")
		return samples["go_memstats_heap_alloc_bytes"], samples["go_goroutines"]
	}
	together(t, workers, func(worker int) error { return cycles(worker, total/10/workers) })
	bytesBefore, goroutinesBefore := alive()
	together(t, workers, func(worker int) error { return cycles(worker, total/10*9/workers) })
	harness.Eventually(t, func() error {
		// That is under 32 bytes a cycle.
		if bytes, goroutines := alive(); bytes > bytesBefore+4*mebibyte || goroutines > goroutinesBefore+5 {
			return fmt.Errorf("the heap went from %.0f to %.0f bytes, and goroutines from %.0f to %.0f", bytesBefore, bytes, goroutinesBefore, goroutines)
		}
		return nil
	})
}

func TestMemoryStaysFlatAsQueuesAndConsumersComeAndGo(t *testing.T) {
	node := harness.StartNode(t)
	// They stay open, so that whatever a connection or a channel fails to let go of is counted.
	var connections []*client.Connection
	for range cyclers {
		connection, err := dial(t, node)
		harness.Check(t, err)
		t.Cleanup(connection.Abort)
		connections = append(connections, connection)
	}
	expectFlat(t, node, func(worker, count int) error {
		for i := range count {
			tag := fmt.Sprint("consumer-", i)
			for _, request := range []codec.Method{
				&codec.QueueDeclare{AutoDelete: true, Exclusive: i%2 == 0}, &codec.BasicConsume{ConsumerTag: tag}, &codec.BasicCancel{ConsumerTag: tag},
			} {
				if _, err := connections[worker].Call(request); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func TestMemoryStaysFlatAsConnectionsComeAndGo(t *testing.T) {
	node := harness.StartNode(t)
	declare(t, node, "", "orders")
	expectFlat(t, node, func(_, count int) error {
		for i := range count {
			connection, err := dial(t, node)
			if err != nil {
				return err
			}
			if _, err = connection.Call(&codec.BasicConsume{Queue: "orders"}); i%2 == 0 {
				err = errors.Join(err, connection.Close())
			}
			if connection.Abort(); err != nil {
				return err
			}
		}
		return nil
	})
}
