package cluster_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestNodeWithAWrongAdvertisedAddressIsNotAdmitted(t *testing.T) {
	t.Parallel()
	member, joiner := harness.StartCluster(t, 1).Node("n1"), harness.NewCluster(t, 2).Node("n2")
	joiner.Secret, joiner.Join = member.Secret, []string{member.ClusterAddress}
	for address, reason := range map[string]string{harness.ReserveAddress(t): "refused", member.ClusterAddress: "another node answers there"} {
		joiner.Flags = []string{"--advertise", address}
		joiner.Launch()
		joiner.AwaitLog("cannot reach this node at "+address, reason, "--advertise")
		harness.Equal(t, "was ready", joiner.Ready(), false)
		harness.Equal(t, "members", len(member.Members()), 1)
		joiner.Kill()
	}

	joiner.Flags = nil
	joiner.Start()
	member.AwaitState(joiner, "running")
}

func TestMemberRestartedWithAWrongSecretIsRefused(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	member := cluster.Follower()
	queue, secret := durableOn(t, member, "orders", "body").Name, member.Secret
	member.Stop()

	member.Secret = harness.NewSecret()
	expectRefusalToStart(t, member, "another cluster secret", "WARREN_CLUSTER_SECRET")

	member.Secret = secret
	member.Start()
	client.Open(t, member.URL()).ExpectContents(queue, "body")
}

// A partition or a power cut leaves links to the old node that look open.
func TestNodeReplacesItsNamesakeAtTheSameAddressDespiteStaleLinks(t *testing.T) {
	t.Parallel()
	cluster := harness.StartProxiedCluster(t, 3, "--lost-after", "3s")
	old := cluster.Follower()
	address := harness.ReserveAddress(t)
	heir := harness.NewNode(t, old.Name)
	heir.ClusterAddress, heir.Proxy, heir.Secret, heir.Join = address, old.Proxy, old.Secret, old.Join
	old.Freeze()
	old.Proxy.Redirect(address)
	heir.Start()
}
