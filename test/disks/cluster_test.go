package disks_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// A pair is a queue of two copies on three nodes. Clients use the third.
type pair struct {
	cluster                  *harness.Cluster
	victim, healthy, gateway *harness.Node
	bodies                   []string
}

// startPair gives each message its own batch.
func startPair(t *testing.T, bodies []string) *pair {
	t.Helper()
	cluster := harness.StartCluster(t, 3, noRepair...)
	copies := declareOn(t, cluster.Node("n1"), orders, 2)
	p := &pair{cluster: cluster, victim: cluster.Node(copies[0]), healthy: cluster.Node(copies[1]), bodies: bodies}
	p.gateway = cluster.Others(p.victim, p.healthy)[0]
	channel := client.Open(t, p.gateway.URL())
	for _, body := range bodies {
		channel.Send("", orders, body)
	}
	channel.Connection.Finish()
	return p
}

// crash cuts the power of all nodes at once, so that the victim keeps its role in the catalog.
func (p *pair) crash(role string) {
	awaitInSync(p.gateway, orders, 2)
	if owns := p.gateway.Queue(orders).Node == p.victim.Name; owns != (role == "owner") {
		p.victim, p.healthy = p.healthy, p.victim
	}
	harness.KillAll(p.cluster.Nodes...)
}

// expectRebuilt requires that the victim can do without the other copy.
func (p *pair) expectRebuilt(t *testing.T) {
	t.Helper()
	awaitInSync(p.victim, orders, 2)
	p.healthy.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
	p.healthy.Kill()
	awaitInSync(p.gateway, orders, 1, p.healthy.Name)
	channel := client.Open(t, p.gateway.URL())
	channel.Subscribe(orders).Expect(p.bodies...)
	channel.ExpectReady(orders, 0)
	p.victim.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
}

func TestDamagedMemberIsRebuiltFromTheOthers(t *testing.T) {
	t.Parallel()
	catalogs := []fileKind{catalogLog, catalogMirror}
	for name, test := range map[string]struct {
		role  string
		kinds []fileKind
		harm  harm
	}{
		"identity and log":         {"owner", []fileKind{identity, catalogLog}, harm{false, middle}},
		"mirrors":                  {"follower", []fileKind{identityMirror, catalogMirror}, harm{true, middle}},
		"all of the catalog":       {"owner", catalogs, harm{false, header}},
		"half of the catalog":      {"follower", catalogs, harm{true, middle}},
		"end of the catalog":       {"owner", catalogs, harm{false, lastBatch}},
		"all of the journal":       {"owner", []fileKind{journal}, harm{true, header}},
		"half of the journal":      {"follower", []fileKind{journal}, harm{true, middle}},
		"end of the journal":       {"owner", []fileKind{journal}, harm{false, lastBatch}},
		"both catalog and journal": {"follower", append(catalogs, journal), harm{true, header}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, client.Large(8, 100))
			p.crash(test.role)
			for _, kind := range test.kinds {
				test.harm.apply(t, files(t, p.victim, kind.pattern)[0], kind)
			}
			p.cluster.Start()
			for _, kind := range test.kinds {
				p.victim.AwaitLog("level=ERROR", "damaged", kind.name())
			}
			p.expectRebuilt(t)
		})
	}
}

func TestBootFindsADamagedSegmentBeforeAnyoneReadsIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		role string
		harm harm
	}{
		"bit at the owner":    {"owner", harm{false, middle}},
		"bit at the follower": {"follower", harm{false, lastBatch}},
		"cut at the owner":    {"owner", harm{true, middle}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, client.Large(8, 64<<10))
			harness.KillAll(p.cluster.Nodes...)
			p.cluster.Start()
			awaitSegmentsOnly(t, p.victim)
			awaitSegmentsOnly(t, p.healthy)
			p.crash(test.role)
			path := files(t, p.victim, segment.pattern)[0]
			test.harm.apply(t, path, segment)
			p.cluster.Start()
			p.victim.AwaitLog("level=ERROR", "damaged", path)
			p.healthy.AwaitLog("copy is repaired", "copy="+p.victim.Name)
			p.expectRebuilt(t)
		})
	}
}

func TestDamagedMessagesWaitForAHealthyCopyThatStartsLate(t *testing.T) {
	t.Parallel()
	p := startSpilledPair(t)
	harm{false, middle}.apply(t, files(t, p.victim, segment.pattern)[0], segment)
	p.victim.Flags = append(p.victim.Flags, "--lost-after", "2s")
	p.victim.Launch()
	p.gateway.Start()
	p.victim.AwaitLog("level=ERROR", "wait for a copy that is out of sync")
	p.healthy.Start()
	p.healthy.AwaitLog("copy is repaired", "copy="+p.victim.Name)
	p.expectRebuilt(t)
}
