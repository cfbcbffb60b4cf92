// Package operations_test does to real Warren processes what docs/operations.md
// tells an operator to do, with the commands that it names.
package operations_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/store"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// never is a time-out that no test lives to see.
	never = "10m"
	// all is a factor above any test's number of nodes.
	all = 99
	// onlyTwoVoters is the status of a cluster that has shrunk to two, and has no other problem.
	onlyTwoVoters = "The cluster needs attention: " + schema.TwoVoters + ".\n"
)

var (
	// calm keeps a busy machine from causing failovers in a test that counts on having none.
	calm = []string{"--suspect-after", "10s"}
	// crawl lets a move begin, and keeps any backlog from arriving.
	crawl = []string{"--move-rate", "1KiB"}
	// full is a disk limit that no machine meets.
	full = []string{"--disk-free-limit", "900TB"}
)

func factor(copies int) amqp091.Table { return amqp091.Table{"x-replication-factor": int32(copies)} }

// backlog returns bodies that come to that many KiB, a multiple of 16.
func backlog(kibibytes int) []string { return client.Large(kibibytes/16, 16<<10) }

// begin starts a command, written as in a shell, that asks this node.
func begin(node *harness.Node, line string) *harness.Invocation {
	return node.Begin(append(strings.Fields(line), "--url", "http://guest:guest@"+node.HTTPAddress)...)
}

// expect waits for a command's exit status, and for output that fits a pattern of harness.Match.
func expect(t *testing.T, command *harness.Invocation, status int, pattern string) string {
	t.Helper()
	output, got := command.Wait()
	harness.Equal(t, "exit status after "+output, got, status)
	harness.Match(t, "output", output, pattern)
	return output
}

func run(t *testing.T, node *harness.Node, line string) string {
	t.Helper()
	return expect(t, begin(node, line), 0, "…")
}

func refused(t *testing.T, node *harness.Node, line, reason string) {
	t.Helper()
	expect(t, begin(node, line), 1, "…"+reason+"…")
}

func move(t *testing.T, via *harness.Node, queue string, to *harness.Node) {
	t.Helper()
	expect(t, begin(via, "queue move "+queue+" --to "+to.Name), 0, fmt.Sprintf("…Queue %q runs on %s.\n", queue, to.Name))
}

// startMove returns as soon as the cluster has taken a move on.
func startMove(t *testing.T, via *harness.Node, queue string, to *harness.Node) {
	t.Helper()
	response := via.Post("/api/warren/queues/%2F/"+queue+"/move", `{"node":"`+to.Name+`"}`)
	harness.Equal(t, "status with "+string(response.Body), response.Status, 202)
}

func moves(node *harness.Node) []schema.Move {
	return harness.Get[[]schema.Move](node, "/api/warren/moves")
}

func awaitNoMoves(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		if left := moves(node); len(left) > 0 {
			return fmt.Errorf("moves are left: %+v", left)
		}
		return nil
	})
}

// awaitCopying waits until a move has copied something, which it also has if it is over.
func awaitCopying(node *harness.Node, queue string) {
	node.AwaitQueue(queue, "a move that has copied something", func(q schema.Queue) bool {
		return len(q.Moves) == 0 || q.Moves[0].Copied > 0
	})
}

func awaitStatus(t *testing.T, node *harness.Node, part string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status := run(t, node, "cluster status"); !strings.Contains(status, part) {
			return fmt.Errorf("want %q in: %s", part, status)
		}
		return nil
	})
}

func awaitWell(t *testing.T, node *harness.Node) {
	t.Helper()
	awaitStatus(t, node, "All is well")
}

// declare makes a durable queue that holds these messages, wherever the cluster puts it.
func declare(t *testing.T, via *harness.Node, name string, arguments amqp091.Table, bodies ...string) {
	t.Helper()
	channel := client.Open(t, via.URL())
	channel.Declare(client.Queue{Name: name, Durable: true, Arguments: arguments})
	channel.Send("", name, bodies...)
	channel.Connection.Finish()
}

func local(arguments amqp091.Table) amqp091.Table {
	merged := client.Locator("client-local")
	maps.Copy(merged, arguments)
	return merged
}

func declareOn(t *testing.T, owner *harness.Node, name string, arguments amqp091.Table, bodies ...string) {
	t.Helper()
	declare(t, owner, name, local(arguments), bodies...)
	harness.Equal(t, "owner of "+name, owner.Queue(name).Node, owner.Name)
}

// declareMany returns the names of new queues that each hold these messages.
func declareMany(t *testing.T, via *harness.Node, prefix string, count int, arguments amqp091.Table, bodies ...string) (queues []string) {
	t.Helper()
	for i := range count {
		queues = append(queues, fmt.Sprint(prefix, "-", i))
		declare(t, via, queues[i], arguments, bodies...)
	}
	return queues
}

// expectContents empties queues that must each hold exactly these messages.
func expectContents(t *testing.T, via *harness.Node, queues, bodies []string) (deliveries []amqp091.Delivery) {
	t.Helper()
	channel := client.Open(t, via.URL())
	for _, queue := range queues {
		deliveries = append(deliveries, channel.ExpectContents(queue, bodies...)...)
	}
	channel.Connection.Finish()
	return deliveries
}

func expectFresh(t *testing.T, deliveries []amqp091.Delivery) {
	t.Helper()
	harness.Equal(t, "redelivered flags", client.Flags(deliveries), strings.Repeat("-", len(deliveries)))
}

// awaitSettled waits until a queue is at rest on that many copies, and returns them with the owner first.
func awaitSettled(cluster *harness.Cluster, via *harness.Node, queue string, count int) (copies []*harness.Node) {
	var seen schema.Queue
	via.AwaitQueue(queue, fmt.Sprint(count, " copies, all in sync, and no move"), func(q schema.Queue) bool {
		seen = q
		return q.State == "running" && len(q.Moves) == 0 && len(q.Members) == count && len(q.Online) == count
	})
	copies = append(copies, cluster.Node(seen.Node))
	for _, name := range seen.Members {
		if name != seen.Node {
			copies = append(copies, cluster.Node(name))
		}
	}
	return copies
}

func names(nodes ...*harness.Node) string {
	var list []string
	for _, node := range nodes {
		list = append(list, node.Name)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

// layout says where every queue lives.
func layout(node *harness.Node) (text string) {
	for _, queue := range node.Queues() {
		text += fmt.Sprintln(queue.Name, queue.Node, slices.Sorted(slices.Values(queue.Members)), queue.Moves)
	}
	return text
}

// leave keeps the harness from starting, or waiting for, nodes that are no members any more.
func leave(cluster *harness.Cluster, gone ...*harness.Node) { cluster.Nodes = cluster.Others(gone...) }

func restart(node *harness.Node, flags ...string) {
	node.Stop()
	node.Flags = append(node.Flags, flags...)
	node.Start()
}

// expectNoStrayCopies stops the cluster, and requires that no disk has more copies than the catalog gives it.
// Every queue must have had a message. Searching the files would not do, since a journal keeps dead bytes for a while.
func expectNoStrayCopies(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	// The answer to a change shows that every node has acted on all before it.
	client.Open(t, cluster.Nodes[0].URL()).DeclareExchange(client.Exchange{Name: client.Name("barrier"), Type: "direct"})
	members := cluster.Nodes[0].Members()
	for _, node := range cluster.Nodes {
		node.Stop()
	}
	for _, node := range cluster.Nodes {
		harness.Equal(t, "copies on the disk of "+node.Name, storedCopies(t, node), members[node.Name].Copies)
	}
}

func storedCopies(t *testing.T, node *harness.Node) (count int) {
	t.Helper()
	var identity struct {
		Salt uint64 `json:"salt,string"`
	}
	data, err := os.ReadFile(filepath.Join(node.DataDirectory, "node.json"))
	harness.Check(t, err)
	harness.Check(t, json.Unmarshal(data, &identity))
	directory, err := disk.OpenSystem(filepath.Join(node.DataDirectory, "messages"))
	harness.Check(t, err)
	var stored *store.Store
	l := loop.NewReal()
	l.Do(func() {
		if stored, err = store.Recover(l.Loop, store.Options{
			Sizes: store.DefaultSizes, Directory: directory, Salt: identity.Salt, Log: slog.New(slog.DiscardHandler), Fatal: func(error) {},
		}); err == nil {
			count = len(stored.Queues())
		}
	})
	l.Stop()
	harness.Check(t, err)
	harness.Check(t, stored.Close())
	harness.Check(t, directory.Close())
	return count
}
