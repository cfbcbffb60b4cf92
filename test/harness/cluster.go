package harness

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Cluster is a set of nodes named n1, n2, … that share a secret and a join list.
type Cluster struct {
	Nodes []*Node

	t      testing.TB
	secret string
	flags  []string
}

// NewSecret returns a cluster secret that no other test has.
func NewSecret() string { return rand.Text() + rand.Text() }

// NewCluster prepares nodes with the given flags, and does not start them.
func NewCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, secret: NewSecret(), flags: flags}
	for range size {
		c.newNode()
	}
	c.shareJoinList()
	return c
}

// StartCluster starts a cluster and waits until it can lose a node.
func StartCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, flags...)
	c.Start()
	return c
}

// StartProxiedCluster is StartCluster with a Proxy before every cluster port.
func StartProxiedCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, flags...)
	for _, n := range c.Nodes {
		n.Proxy = NewProxy(t, n.ClusterAddress)
	}
	c.shareJoinList()
	c.Start()
	return c
}

func (c *Cluster) newNode() *Node {
	c.t.Helper()
	// Reserved first, so that it is released after the node has ended.
	address := ReserveAddress(c.t)
	n := NewNode(c.t, fmt.Sprint("n", len(c.Nodes)+1), slices.Clone(c.flags)...)
	n.ClusterAddress, n.Secret = address, c.secret
	c.Nodes = append(c.Nodes, n)
	return n
}

func (c *Cluster) shareJoinList() {
	var addresses []string
	for _, n := range c.Nodes {
		addresses = append(addresses, n.Advertised())
	}
	for _, n := range c.Nodes {
		n.Join = addresses
	}
}

// Start starts every node that is not running, all at once, and waits until
// the cluster has settled.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Launch()
		}
	}
	for _, n := range c.Nodes {
		n.AwaitReady()
	}
	c.AwaitSettled()
}

// Add joins one more node, with these further flags, to the running cluster.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	n := c.newNode()
	n.Join, n.Flags = c.Nodes[0].Join, append(n.Flags, flags...)
	c.Start()
	return n
}

// AwaitSettled waits until every node sees all the others running, the same
// leader and a full set of voters. It returns that leader.
func (c *Cluster) AwaitSettled() (leader *Node) {
	c.t.Helper()
	Eventually(c.t, func() error {
		leader = nil
		for _, n := range c.Nodes {
			seen, err := c.leaderSeenBy(n)
			if err != nil {
				return err
			}
			if leader != nil && seen != leader {
				return fmt.Errorf("both %s and %s are named leader", leader.Name, seen.Name)
			}
			leader = seen
		}
		return nil
	})
	return leader
}

func (c *Cluster) leaderSeenBy(observer *Node) (leader *Node, err error) {
	c.t.Helper()
	members := observer.Members()
	running, voters := 0, 0
	for _, n := range c.Nodes {
		member := members[n.Name]
		if member.Running && member.State == "running" {
			running++
		}
		if member.Role == "leader" {
			leader = n
		}
		if member.Role == "leader" || member.Role == "voter" {
			voters++
		}
	}
	if size := len(c.Nodes); leader == nil || len(members) != size || running != size || voters != min(size, catalog.MaxVoters) {
		return nil, fmt.Errorf("the cluster has not settled: %s sees %+v", observer.Name, members)
	}
	return leader, nil
}

// Leader returns the Raft leader of a cluster whose nodes all run.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	return c.AwaitSettled()
}

// Follower returns a node that is not the leader.
func (c *Cluster) Follower() *Node {
	c.t.Helper()
	return c.Others(c.Leader())[0]
}

// Node returns the node of that name.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		c.t.Fatalf("no node is named %q", name)
	}
	return c.Nodes[i]
}

// Holders names the nodes whose disks contain text, in order and between spaces.
func (c *Cluster) Holders(text string) string {
	c.t.Helper()
	var names []string
	for _, n := range c.Nodes {
		if n.DiskHolds(text) {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, " ")
}

// Others returns every node but the given ones.
func (c *Cluster) Others(excluded ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(excluded, n) })
}
