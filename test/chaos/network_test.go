//go:build chaos

package chaos_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const (
	// subnet is reserved for documentation, and exists here only inside the test's namespaces.
	subnet      = "192.0.2."
	clusterPort = "25672"
)

// network is a bridge in the namespace that harness.Isolate made, with a further namespace for each node.
// The clients are on the bridge, and reach every node through every partition.
type network struct {
	hosts  map[*harness.Node]string
	tables atomic.Int64
	detour detour
}

func newNetwork(t *testing.T) *network {
	harness.Check(t, feed("link add name hub type bridge\naddress add "+subnet+"254/24 dev hub\nlink set hub up", "ip", "-batch", "-"))
	return &network{hosts: map[*harness.Node]string{}, detour: detour{devices: map[netip.Addr]*os.File{}}}
}

// attach gives a node a namespace. That has no name, and lasts only as long as a process that waits for the test's end.
func (n *network) attach(t *testing.T, node *harness.Node) {
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	lifeline, err := holder.StdinPipe()
	harness.Check(t, err)
	harness.Check(t, holder.Start())
	t.Cleanup(func() {
		harness.Check(t, lifeline.Close())
		harness.Check(t, holder.Wait())
	})

	host, pid := subnet+strconv.Itoa(len(n.hosts)+1), strconv.Itoa(holder.Process.Pid)
	n.hosts[node] = host
	node.Wrapper = []string{"nsenter", "--target", pid, "--net"}
	node.AMQPAddress, node.HTTPAddress, node.ClusterAddress = host+":5672", host+":15672", host+":"+clusterPort
	node.StreamAddress = host + ":5552"
	outside := fmt.Sprintf("link add name %[1]s type veth peer name eth0 netns %[2]s\nlink set %[1]s master hub up", node.Name, pid)
	harness.Check(t, feed(outside, "ip", "-batch", "-"))
	harness.Check(t, feedInside(node, "link set lo up\naddress add "+host+"/24 dev eth0\nlink set eth0 up", "ip", "-batch", "-"))
	n.detour.attach(t, node, netip.MustParseAddr(host), pid)
}

// A cut drops the packets that some nodes send to some others.
type cut struct {
	from, to []*harness.Node
	// dialled spares the links that the others dialled. Otherwise even a one-way cut soon stalls TCP both ways.
	dialled bool
}

func (c cut) String() string {
	if c.dialled {
		return fmt.Sprintf("%v cannot dial %v", names(c.from), names(c.to))
	}
	return fmt.Sprintf("%v cannot send to %v", names(c.from), names(c.to))
}

func bothWays(some, others []*harness.Node) []cut {
	return []cut{{from: some, to: others}, {from: others, to: some}}
}

// apply puts a cut into a table of its own, so that cuts can overlap.
func (n *network) apply(t *testing.T, c cut) (mend func()) {
	var sources []string
	for _, node := range c.from {
		sources = append(sources, n.hosts[node])
	}
	match := "ip saddr { " + strings.Join(sources, ", ") + " }"
	if c.dialled {
		match += " tcp dport " + clusterPort
	}
	table := fmt.Sprint("table ip cut", n.tables.Add(1))
	load := func(script string) {
		for _, node := range c.to {
			if err := feedInside(node, script, "nft", "--file", "-"); err != nil {
				t.Error(err)
			}
		}
	}
	load(table + " {\nchain arriving {\ntype filter hook input priority 0\n" + match + " drop\n}\n}")
	return func() { load("delete " + table) }
}

func feedInside(node *harness.Node, script string, command ...string) error {
	return feed(script, slices.Concat(node.Wrapper, command)...)
}

func feed(script string, command ...string) error {
	process := exec.Command(command[0], command[1:]...)
	process.Stdin = strings.NewReader(script + "\n")
	if output, err := process.CombinedOutput(); err != nil {
		return fmt.Errorf("%v, given %q: %w\n%s", command, script, err, output)
	}
	return nil
}
