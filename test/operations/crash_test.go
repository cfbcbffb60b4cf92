package operations_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// steps are the moments of a move that show from outside. Each wait also ends if its moment has passed.
var steps = []struct {
	name  string
	await func(via, destination *harness.Node, queue string)
}{
	{"accepted", func(_, _ *harness.Node, _ string) {}},
	{"assigned", func(via, destination *harness.Node, queue string) {
		via.AwaitQueue(queue, "a new member", func(q schema.Queue) bool { return slices.Contains(q.Members, destination.Name) })
	}},
	{"copying", func(via, _ *harness.Node, queue string) { awaitCopying(via, queue) }},
	{"handed-over", func(_, destination *harness.Node, queue string) { destination.AwaitLog("handed over", "queue="+queue) }},
}

func TestMoveSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"source", "destination", "leader"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			// Without repairs the move is never given up, and so must end where it was sent.
			cluster := harness.StartCluster(t, 4, "--move-rate", "2MiB", "--repair-after", never, "--urgent-repair-after", never)
			bodies := backlog(768)
			for _, step := range steps {
				leader := cluster.Leader()
				source := cluster.Others(leader)[0]
				single, pair, busy := step.name+"-single", step.name+"-pair", step.name+"-busy"
				declareOn(t, source, single, nil, bodies...)
				declareOn(t, source, pair, factor(2), bodies...)
				declareOn(t, source, busy, factor(2))
				destination := cluster.Others(append(awaitSettled(cluster, source, pair, 2), leader)...)[0]
				gateway := cluster.Others(leader, source, destination)[0]
				flow := traffic.Start(t, busy, gateway.URL(), gateway.URL())

				for _, queue := range []string{single, pair, busy} {
					startMove(t, gateway, queue, destination)
				}
				step.await(gateway, destination, single)
				victim := map[string]*harness.Node{"source": source, "destination": destination, "leader": leader}[role]
				victim.Kill()
				flow.AwaitProgress()
				cluster.Start()

				for queue, count := range map[string]int{single: 1, pair: 2, busy: 2} {
					if copies := awaitSettled(cluster, gateway, queue, count); !slices.Contains(copies, destination) || queue != busy && slices.Contains(copies, source) {
						t.Fatalf("%s is on %s after a move from %s to %s", queue, names(copies...), source.Name, destination.Name)
					}
				}
				flow.FinishUndisturbed()
				expectContents(t, gateway, []string{single, pair}, bodies)
			}
			expectNoStrayCopies(t, cluster)
		})
	}
}

func TestMoveIsGivenUpIfItsDestinationStaysLost(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, append([]string{"--urgent-repair-after", "500ms"}, crawl...)...)
	source, destination, bodies := cluster.Nodes[0], cluster.Nodes[1], backlog(512)
	declareOn(t, source, "orders", nil, bodies...)
	command := begin(source, "queue move orders --to n2")
	source.AwaitQueue("orders", "a part copied", func(q schema.Queue) bool { return len(q.Moves) > 0 && q.Moves[0].Copied > 0 })
	destination.Kill()
	expect(t, command, 1, "…given up because n2 is lost…runs on n1\n")
	harness.Equal(t, "copies", names(awaitSettled(cluster, source, "orders", 1)...), "n1")
	expectFresh(t, client.Open(t, source.URL()).ExpectContents("orders", bodies...))
	cluster.Start()
	expectNoStrayCopies(t, cluster)
}

func TestMoveIsGivenUpIfANewNodeReplacesItsDestination(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, append([]string{"--urgent-repair-after", never}, crawl...)...)
	source, destination, bodies := cluster.Nodes[0], cluster.Nodes[2], backlog(512)
	declareOn(t, source, "orders", nil, bodies...)
	startMove(t, source, "orders", destination)
	awaitCopying(source, "orders")
	destination.Kill()
	destination.Wipe()
	cluster.Start()
	harness.Equal(t, "copies", names(awaitSettled(cluster, source, "orders", 1)...), "n1")
	expectContents(t, source, []string{"orders"}, bodies)
}

func TestMoveIsNotThrottledOnceItIsARepair(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, crawl...)
	source, bodies := cluster.Nodes[0], backlog(2<<10)
	declareOn(t, source, "pair", factor(2), bodies...)
	destination := cluster.Others(awaitSettled(cluster, source, "pair", 2)...)[0]
	startMove(t, destination, "pair", destination)
	awaitCopying(destination, "pair")
	source.Kill()
	harness.Equal(t, "copies", names(awaitSettled(cluster, destination, "pair", 2)...), "n2 n3")
	expectContents(t, destination, []string{"pair"}, bodies)
}
