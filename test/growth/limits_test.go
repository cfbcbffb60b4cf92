package growth_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func (s *stage) limit(path string, value int) {
	s.request("limit", http.MethodPut, path, fmt.Sprintf(`{"value":%d}`, value))
}

// storm dials the nodes in turn, all at once, and opens a channel on each connection. It returns those that got so far.
func (s *stage) storm(nodes []*harness.Node, count int, refusal string) (admitted []*amqp091.Connection) {
	connections := make([]*amqp091.Connection, count)
	var dialling sync.WaitGroup
	for number := range count {
		dialling.Go(func() {
			connection, err := amqp091.Dial(nodes[number%len(nodes)].URL())
			if err == nil {
				s.Cleanup(func() { _ = connection.Close() })
				_, err = connection.Channel()
			}
			if err == nil {
				connections[number] = connection
			} else if !strings.Contains(err.Error(), refusal) {
				s.Errorf("got %v, want %q", err, refusal)
			}
		})
	}
	dialling.Wait()
	for _, connection := range connections {
		if connection != nil {
			admitted = append(admitted, connection)
		}
	}
	return admitted
}

func expectNoPlace(t *testing.T, node *harness.Node, text string) {
	t.Helper()
	c := wire.Dial(t, node.URL())
	c.Login()
	c.Send(0, &codec.ConnectionTuneOk{}, &codec.ConnectionOpen{VirtualHost: "/"})
	c.ExpectClose(codec.NotAllowed, "access to vhost '/' refused for user 'guest': "+text)
}

const (
	vhostLimit = "/api/vhost-limits/%2F/max-connections"
	reached    = ") is reached"
)

func TestLimitsHoldExactlyAcrossNodes(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	for path, refusal := range map[string]string{
		vhostLimit:                               reached,
		"/api/user-limits/guest/max-connections": reached,
		"/api/user-limits/guest/max-channels":    "has reached the maximum allowed user limit",
	} {
		t.Run(strings.TrimPrefix(path, "/api/"), func(t *testing.T) {
			s := &stage{TB: t, node: cluster.Nodes[0]}
			limit := func(value int) {
				harness.Check(t, s.node.TryRequest(t.Context(), http.MethodPut, path, fmt.Sprintf(`{"value":%d}`, value), nil))
			}
			closeAll := func(connections []*amqp091.Connection) {
				for _, connection := range connections {
					harness.Check(t, connection.Close())
				}
			}
			earlier := s.storm(cluster.Nodes[1:], 10, refusal)
			limit(110)
			defer limit(-1)
			admitted := s.storm(cluster.Nodes, 200, refusal)
			harness.Equal(t, "admitted beside ten earlier ones", len(admitted), 100)

			closeAll(admitted)
			admitted = s.storm(cluster.Nodes[:1], 120, refusal)
			harness.Equal(t, "admitted by one node to the places that all had", len(admitted), 100)

			closeAll(admitted)
			limit(15)
			harness.Equal(t, "admitted under a lower limit", len(s.storm(cluster.Nodes, 30, refusal)), 5)
			closeAll(earlier[:1])
			harness.Equal(t, "admitted after one left", len(s.storm(cluster.Nodes, 30, refusal)), 1)
		})
	}
}

func TestALimitHoldsWhileANodeIsSilent(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--lost-after", "5m")
	silent := cluster.Follower()
	others := cluster.Others(silent)
	s := &stage{TB: t}
	s.use(others[0])
	s.limit(vhostLimit, 4)
	wire.Open(t, silent.URL())
	wire.Open(t, silent.URL())
	silent.Freeze()
	harness.Equal(t, "admitted beside the silent node's two", len(s.storm(others, 6, reached)), 1)
	expectNoPlace(t, others[1], "connection limit (4) is reached")

	// Nobody knows what the silent node has of a new limit.
	s.limit(vhostLimit, -1)
	s.limit(vhostLimit, 4)
	expectNoPlace(t, others[1], "connection limit (4) cannot be checked, since other nodes do not answer")

	silent.Kill()
	others[0].AwaitState(silent, "lost")
	harness.Equal(t, "admitted once it is lost", len(s.storm(others, 6, reached)), 2)
}

func TestTheClientHangsUpFirst(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	var closing sync.WaitGroup
	for range 4 {
		closing.Go(func() {
			for range 50 {
				connection, err := amqp091.Dial(node.URL())
				if err != nil {
					t.Error(err)
					return
				}
				closed := connection.NotifyClose(make(chan *amqp091.Error, 1))
				if err := errors.Join(client.Failure(connection.Channel()), connection.Close()); err != nil {
					t.Error(err)
				} else if reason := <-closed; reason != nil {
					t.Errorf("a clean close was reported as %v", reason)
				}
			}
		})
	}
	// One that never does is dropped after a while.
	stays := wire.Open(t, node.URL())
	wire.Call[*codec.ConnectionCloseOk](stays, 0, &codec.ConnectionClose{Code: codec.Success})
	stays.ExpectEnd()
	closing.Wait()
}
