//go:build upgrade

package upgrade_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
)

type upgrade struct {
	*load
	cluster *harness.Cluster
	// failovers counts the queues that have failed over, by the versions of their two owners.
	failovers map[string]int
}

func TestRollingUpgradeUnderLoadLosesNothing(t *testing.T) {
	released, cluster := buildRelease(t), harness.NewCluster(t, 3)
	for _, node := range cluster.Nodes {
		node.Binary = released
	}
	cluster.Start()
	n1, n2, n3 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	u := &upgrade{load: newLoad(t, cluster), cluster: cluster, failovers: map[string]int{}}
	u.startPlain(cluster)
	u.startIndirect(n1, "before.")
	u.awaitWhole()

	// As in a container, whose address changes with its image.
	n1.ClusterAddress = harness.ReserveAddress(t)
	u.replace(n1)
	// What the new version declares, the old must be able to apply and to serve.
	u.startIndirect(n1, "mixed.")
	u.startQueue(n1, "mixed.by-new", factor(2), true)
	u.startQueue(n2, "mixed.by-old", factor(2), true)
	u.awaitWhole()
	u.crash(n1)
	u.crash(n2)

	u.replace(n2)
	u.crash(n3)
	u.crash(n2)

	u.replace(n3)
	u.crash(n1)

	u.finish()
	t.Logf("failovers: %v", u.failovers)
	for _, direction := range []string{"old to new", "new to old"} {
		if u.failovers[direction] == 0 {
			t.Errorf("no queue failed over from %s", direction)
		}
	}
}

func version(node *harness.Node) string {
	if node.Binary == "" {
		return "new"
	}
	return "old"
}

// replace is one step of the manual's rolling upgrade.
func (u *upgrade) replace(node *harness.Node) {
	u.t.Logf("upgrading %s", node.Name)
	node.Stop()
	node.Binary = ""
	node.Start()
	u.awaitWhole()
}

// crash gives a node every replicated queue, kills it, and starts it again once they all work elsewhere.
func (u *upgrade) crash(victim *harness.Node) {
	u.t.Logf("killing %s, which is %s", victim.Name, version(victim))
	survivor := u.cluster.Others(victim)[0]
	replicated := slices.DeleteFunc(survivor.Queues(), func(queue schema.Queue) bool { return len(queue.Members) < 2 })
	for _, queue := range replicated {
		if response := survivor.Post("/api/warren/queues/%2F/"+queue.Name+"/move", `{"node":"`+victim.Name+`"}`); response.Status >= http.StatusMultipleChoices {
			u.t.Fatalf("moving %s to %s: %s", queue.Name, victim.Name, response.Body)
		}
	}
	u.awaitWhole()
	victim.Kill()
	for _, queue := range replicated {
		survivor.AwaitQueue(queue.Name, "another owner", func(q schema.Queue) bool {
			queue = q
			return q.State == schema.QueueRunning && q.Node != victim.Name
		})
		u.failovers[version(victim)+" to "+version(u.cluster.Node(queue.Node))]++
	}
	u.awaitProgress(func(s *stream) bool {
		return slices.ContainsFunc(replicated, func(queue schema.Queue) bool { return queue.Name == s.queue })
	})
	victim.Start()
	u.awaitWhole()
}

// awaitWhole waits until every node says that all is well, all agree on where each queue is, and every stream flows.
func (u *upgrade) awaitWhole() {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		var layouts []string
		for _, node := range u.cluster.Nodes {
			if status := harness.Get[schema.Status](node, "/api/warren/status"); !strings.HasPrefix(status.Summary, "All is well") {
				return fmt.Errorf("%s says: %s", node.Name, status.Summary)
			}
			layout := ""
			for _, queue := range node.Queues() {
				if len(queue.Moves) > 0 {
					return fmt.Errorf("%s is still moving: %+v", queue.Name, queue.Moves)
				}
				layout += fmt.Sprintln(queue.Name, queue.Node, slices.Sorted(slices.Values(queue.Members)))
			}
			layouts = append(layouts, layout)
		}
		if len(slices.Compact(slices.Clone(layouts))) > 1 {
			return fmt.Errorf("the nodes' catalogs differ:\n%s", strings.Join(layouts, "\n"))
		}
		return nil
	})
	u.awaitProgress(nil)
}
