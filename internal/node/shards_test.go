package node

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// startSharded runs a cluster in this process, where a test can keep a node's shards busy.
func startSharded(t *testing.T) (nodes []*process) {
	t.Helper()
	secret := harness.NewSecret()
	for i := range 3 {
		settings := config.Default()
		settings.Name, settings.DataDirectory, settings.DiskFreeLimit, settings.Secret = fmt.Sprint("n", i+1), t.TempDir(), 0, secret
		settings.AMQP, settings.HTTP, settings.Cluster = []string{"127.0.0.1:0"}, []string{"127.0.0.1:0"}, "127.0.0.1:0"
		if i > 0 {
			settings.Join = []string{nodes[0].advertised}
		}
		p, ready, ended := newProcess(settings, slog.New(slog.NewTextHandler(t.Output(), nil))), make(chan struct{}, 1), make(chan error, 1)
		p.loop, p.embedded = loop.NewSharded(8), sync.OnceFunc(func() { ready <- struct{}{} })
		ctx, end := context.WithCancelCause(context.Background())
		go func() { ended <- p.runToEnd(ctx) }()
		t.Cleanup(func() {
			end(ErrKilled)
			harness.Check(t, <-ended)
		})
		harness.Await(t, "the start of "+settings.Name, ready)
		nodes = append(nodes, p)
	}
	harness.Eventually(t, func() (err error) {
		for _, p := range nodes {
			p.loop.Do(func() {
				for _, member := range p.core.Catalog.Members() {
					if p.core.Consensus.Role(member.ID) != consensus.Voter {
						err = fmt.Errorf("%s has no vote, as %s sees it", member.Name, p.settings.Name)
					}
				}
			})
		}
		return err
	})
	return nodes
}

func (p *process) url() string {
	return "amqp://guest:guest@" + p.clientListeners[0].Addr().String() + "/"
}

func TestANodeWhoseShardHangsLosesItsReplicatedQueues(t *testing.T) {
	nodes := startSharded(t)
	ch, arguments := client.Open(t, nodes[0].url()), client.Locator("client-local")
	arguments["x-replication-factor"] = 2
	queue := ch.Declare(client.Queue{Name: "orders", Durable: true, Arguments: arguments})
	ch.Send("", queue, "before")
	harness.Check(t, ch.Connection.Close())

	// It is not even the queue's shard.
	var other int
	nodes[0].loop.Do(func() { other = (loop.ShardOf(nodes[0].core.Catalog.Queues()[0].ID, 8) + 1) % 8 })
	hanging, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go nodes[0].loop.Shards[other].Do(func() {
		close(hanging)
		<-release
	})
	<-hanging

	ch = client.Open(t, nodes[1].url())
	ch.Send("", queue, "after")
	ch.ExpectContents(queue, "before", "after")
	response, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + nodes[0].httpListeners[0].Addr().String() + "/health/live")
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	harness.Equal(t, "the liveness check", response.StatusCode, http.StatusServiceUnavailable)
}

// Each loop always has more iterations waiting than it can run in a lease's time. They sleep, so that other tests get the cores.
func TestASaturatedNodeKeepsItsLease(t *testing.T) {
	const clients, iteration, lease = 500, 5 * time.Millisecond, 2 * time.Second
	nodes := startSharded(t)
	var lapses atomic.Int64
	var load sync.WaitGroup
	end := time.Now().Add(lease)
	for _, p := range nodes[:2] { // the leader, and a follower
		for _, shard := range append(slices.Clone(p.loop.Shards), p.loop) {
			for range clients {
				load.Go(func() {
					for time.Now().Before(end) {
						shard.Do(func() {
							if time.Sleep(iteration); !p.core.Consensus.On(shard.Loop).InTouch() {
								lapses.Add(1)
							}
						})
					}
				})
			}
		}
	}
	load.Wait()
	harness.Equal(t, "iterations without a lease", lapses.Load(), 0)
}
