package replication_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// expectCommand runs a client command. The output is a pattern for harness.Match, with single spaces between columns.
func expectCommand(t *testing.T, node *harness.Node, command string, status int, output string) {
	t.Helper()
	got, gotStatus := node.Command(strings.Fields(command)...)
	harness.Match(t, command, strings.Join(strings.Fields(got), " "), output)
	harness.Equal(t, "exit status of "+command, gotStatus, status)
}

func copyOn(queue schema.Queue, node *harness.Node) schema.Copy {
	if i := slices.IndexFunc(queue.Copies, func(held schema.Copy) bool { return held.Node == node.Name }); i >= 0 {
		return queue.Copies[i]
	}
	return schema.Copy{}
}

func TestOperatorSeesACopyFailAndBeRepaired(t *testing.T) {
	t.Parallel()
	cluster := harness.StartProxiedCluster(t, 3, noRepair...)
	queue := newPair(t, cluster, cluster.Leader(), factor(2))
	observer, backup := queue.gateway, queue.backup
	expectCommand(t, observer, "cluster status", 0, "All is well…")

	backup.Kill()
	const count = 256
	client.Open(t, observer.URL()).Send("", queue.name, client.Large(count, 64<<10)...)
	queue.awaitInSync(1, backup)
	observer.AwaitState(backup, "suspect")
	harness.Equal(t, "the lost copy", copyOn(observer.Queues()[0], backup), schema.Copy{Node: backup.Name, State: "unreachable"})
	expectCommand(t, observer, "queue show orders", 0, "…Copy "+backup.Name+": unreachable, out of sync …")
	expectCommand(t, observer, "cluster status", 0, "The cluster needs attention: 1 of 3 nodes is not running; 1 of 1 queue is short of copies.…")

	// On this link the repair would take far longer than the look at it.
	backup.Proxy.Slow()
	cluster.Start()
	var held schema.Copy
	harness.Eventually(t, func() error {
		if held = copyOn(observer.Queues()[0], backup); held.RepairPercent == nil || *held.RepairPercent == 0 {
			return fmt.Errorf("want a repair under way, got %+v", held)
		}
		return nil
	})
	if held.State != "repairing" || held.InSync || held.Lag == nil || *held.Lag == 0 || *held.RepairPercent != 100-*held.Lag*100/count {
		t.Fatalf("want a repair whose lag and percentage agree, got %s", observer.Request(harness.Guest(), "/api/queues").Body)
	}
	expectCommand(t, observer, "queue show orders", 0, "…Copy "+queue.owner.Name+": owner Copy "+backup.Name+": repairing, …% copied, lag … messages …")
	expectCommand(t, observer, "queue list", 0, "… "+queue.owner.Name+","+backup.Name+"(…%)")
	expectCommand(t, observer, "cluster status --json", 0, `…"queues_short_of_copies": 1…`)

	backup.Proxy.Restore()
	queue.awaitInSync(2)
	expectCommand(t, observer, "queue show orders", 0, "…Copy "+backup.Name+": in-sync, lag 0 messages …")
	expectCommand(t, observer, "cluster status", 0, "All is well…")
}

func TestPromoteSaysWhyItRefuses(t *testing.T) {
	t.Parallel()
	// Five, so that a majority is left to declare both copies lost.
	cluster := harness.StartCluster(t, 5, noRepair...)
	queue := newPair(t, cluster, cluster.Follower(), factor(2))
	declareOn(t, cluster, queue.owner, "single", factor(1))
	observer := queue.gateway
	expectCommand(t, observer, "queue promote nothing --accept-loss", 1, `warren: no queue "nothing"…`)
	expectCommand(t, observer, "queue promote orders --accept-loss", 1, "warren: …'orders' is not down: its owner, '"+queue.owner.Name+"'…")
	harness.Equal(t, "owner", queue.awaitInSync(2)[0].Name, queue.owner.Name)

	harness.KillAll(queue.owner, queue.backup)
	observer.AwaitState(queue.owner, "lost")
	observer.AwaitState(queue.backup, "lost")
	expectCommand(t, observer, "queue promote single --accept-loss", 1, "warren: …'single' has only the copy on node '"+queue.owner.Name+"'…")
	expectCommand(t, observer, "queue promote orders --accept-loss", 1, "warren: …no node with a copy of queue 'orders' can be reached…")
}
