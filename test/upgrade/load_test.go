//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// A load is streams whose clients go to the next node when theirs is gone.
type load struct {
	t                     *testing.T
	urls                  []string
	streams               []*stream
	publishers, consumers *crew
}

// A crew is clients that are stopped together.
type crew struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
	size   int
}

func newCrew(t *testing.T) *crew {
	c := &crew{}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.stop)
	return c
}

// add begins each client on the node after the last one's.
func (c *crew) add(urls []string, work func(*amqp091.Channel)) {
	c.size++
	first := c.size % len(urls)
	c.Go(func() { stayConnected(c.ctx, slices.Concat(urls[first:], urls[:first]), work) })
}

func (c *crew) stop() {
	c.cancel()
	c.Wait()
}

func newLoad(t *testing.T, cluster *harness.Cluster) *load {
	l := &load{t: t, publishers: newCrew(t), consumers: newCrew(t)}
	l.consumers.size = 1 // so that a stream's two ends begin on different nodes
	for _, node := range cluster.Nodes {
		l.urls = append(l.urls, node.URL())
	}
	return l
}

func (l *load) start(s *stream) {
	l.streams = append(l.streams, s)
	l.publishers.add(l.urls, s.publish)
	if s.rejectedAt != "" {
		l.consumers.add(l.urls, s.reject)
	}
	if !s.backlog {
		l.consumers.add(l.urls, s.consume)
	}
}

func factor(copies int) amqp091.Table { return amqp091.Table{"x-replication-factor": int32(copies)} }

// startQueue declares a queue, and sends it a stream by the default exchange.
func (l *load) startQueue(via *harness.Node, name string, arguments amqp091.Table, backlog bool) {
	channel := client.Open(l.t, via.URL())
	channel.Declare(client.Queue{Name: name, Durable: true, Arguments: arguments})
	channel.Connection.Finish()
	l.start(&stream{key: name, queue: name, backlog: backlog})
}

// startPlain has each kind of queue once with a consumer, and once with a backlog.
func (l *load) startPlain(cluster *harness.Cluster) {
	for suffix, backlog := range map[string]bool{"live": false, "backlog": true} {
		for _, node := range cluster.Nodes {
			l.startQueue(node, fmt.Sprint("one.", node.Name, ".", suffix), client.Locator("client-local"), backlog)
		}
		l.startQueue(cluster.Nodes[0], "two."+suffix, factor(2), backlog)
		l.startQueue(cluster.Nodes[0], "three."+suffix, factor(3), backlog)
		l.startQueue(cluster.Nodes[0], "quorum."+suffix, amqp091.Table{"x-queue-type": "quorum"}, backlog)
	}
}

// startIndirect has messages that the broker sends on by itself: delayed, expired and rejected ones.
func (l *load) startIndirect(via *harness.Node, prefix string) {
	channel := client.Open(l.t, via.URL())
	defer channel.Connection.Finish()
	declare := func(name string, arguments amqp091.Table) string {
		return channel.Declare(client.Queue{Name: prefix + name, Durable: true, Arguments: arguments})
	}
	dyingTo := func(target string, arguments amqp091.Table) amqp091.Table {
		arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", target
		return arguments
	}

	due := declare("due", factor(2))
	later := channel.DeclareExchange(client.Exchange{
		Name: prefix + "later", Type: "x-delayed-message", Durable: true,
		Arguments: amqp091.Table{"x-delayed-type": "direct", "x-replication-factor": int32(2)},
	})
	channel.Bind(due, later, due)
	l.start(&stream{exchange: later, key: due, queue: due, headers: amqp091.Table{"x-delay": int32(700)}})

	expired := declare("expired", factor(2))
	l.start(&stream{key: declare("expiring", dyingTo(expired, amqp091.Table{"x-replication-factor": int32(2), "x-message-ttl": int32(300)})), queue: expired})

	rejected := declare("rejected", nil)
	rejecting := declare("rejecting", dyingTo(rejected, amqp091.Table{"x-queue-type": "quorum"}))
	l.start(&stream{key: rejecting, rejectedAt: rejecting, queue: rejected})
}

// awaitProgress waits until messages published from now on get through each stream that a filter picks, or all.
func (l *load) awaitProgress(picks func(*stream) bool) {
	l.t.Helper()
	firsts := map[*stream]int{}
	for _, s := range l.streams {
		if picks == nil || picks(s) {
			firsts[s] = s.issued()
		}
	}
	for s, first := range firsts {
		harness.Eventually(l.t, func() error { return s.checkProgress(first) })
	}
}

// finish reads the backlogs, and audits every stream.
func (l *load) finish() {
	l.t.Helper()
	l.publishers.stop()
	for _, s := range l.streams {
		if s.backlog {
			l.consumers.add(l.urls, s.consume)
		}
	}
	for _, s := range l.streams {
		harness.Eventually(l.t, s.checkDelivered)
	}
	l.consumers.stop()
	confirmed := 0
	for _, s := range l.streams {
		if err := s.audit(); err != nil {
			l.t.Error(err)
		}
		confirmed += s.count(0, func(m fate) bool { return m.confirmed })
	}
	l.t.Logf("%d confirmed messages in %d streams", confirmed, len(l.streams))
}
