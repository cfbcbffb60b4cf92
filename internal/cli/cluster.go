package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/management"
)

func newClusterCommand() *cobra.Command {
	return newGroup("cluster", "Look at the cluster, even it out, and recover it", reporting(&cobra.Command{
		Use:   "status",
		Short: "Say whether all is well, and what is not",
		Args:  noArguments,
	}, reportClusterStatus), newRebalanceCommand(), newRecoverCommand())
}

// clusterStatus is the cluster as the node that was asked sees it.
type clusterStatus struct {
	Healthy     bool    `json:"healthy"`
	Summary     string  `json:"summary"`
	ClusterName string  `json:"cluster_name"`
	AnsweredBy  string  `json:"answered_by"`
	Leader      *string `json:"leader"`
	Nodes       int     `json:"nodes"`
	Voters      int     `json:"voters"`
	Queues      int     `json:"queues"`
	Connections int     `json:"connections"`
	Consumers   int     `json:"consumers"`
	management.Depth
	NodesNotRunning []absentNode `json:"nodes_not_running"`
	DiskAlarms      []string     `json:"disk_alarms"`
	QueuesDown      []downQueue  `json:"queues_down"`
	// QueuesShort counts the running queues that have fewer copies online than their factor and the nodes allow.
	QueuesShort int `json:"queues_short_of_copies"`
	// QueuesBelowMinimum run with too few copies online to take publishes.
	QueuesBelowMinimum []management.QueueName `json:"queues_below_minimum"`
	NodesDrained       []drainedNode          `json:"nodes_drained"`
}

type drainedNode struct {
	Name string `json:"name"`
	// Queues are those that still have a copy on it.
	Queues   []management.QueueName `json:"queues"`
	Obstacle string                 `json:"obstacle,omitempty"`
}

func newDrainedNode(node management.Node, queues []management.Queue) drainedNode {
	drained := drainedNode{node.Name, []management.QueueName{}, node.DrainObstacle}
	for _, queue := range queues {
		if slices.Contains(queue.Members, node.Name) {
			drained.Queues = append(drained.Queues, management.QueueName{Name: queue.Name, Vhost: queue.Vhost})
		}
	}
	return drained
}

// fewVoters words the risk of a cluster that is large enough to outlive a voter and would not, or is empty.
func fewVoters(voters, members int) string {
	const enough = 3
	if voters >= enough || members < enough {
		return ""
	}
	return fmt.Sprintf("the cluster has only %s, and loses its majority if one fails", counted(voters, "voter"))
}

type absentNode struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

type downQueue struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Node  string `json:"node"`
}

func reportClusterStatus(cmd *cobra.Command, _ []string) (report, error) {
	var overview management.Overview
	if err := getJSON(cmd, "/api/overview", &overview); err != nil {
		return report{}, err
	}
	nodes, err := fetchNodes(cmd)
	if err != nil {
		return report{}, err
	}
	queues, err := fetchQueues(cmd, "")
	if err != nil {
		return report{}, err
	}
	status := newClusterStatus(overview, nodes, queues)
	return report{status, status.text()}, nil
}

func newClusterStatus(overview management.Overview, nodes []management.Node, queues []management.Queue) clusterStatus {
	status := clusterStatus{
		ClusterName:        overview.ClusterName,
		AnsweredBy:         overview.Node,
		Nodes:              len(nodes),
		Queues:             len(queues),
		Connections:        overview.ObjectTotals.Connections,
		Consumers:          overview.ObjectTotals.Consumers,
		Depth:              overview.QueueTotals.Depth,
		NodesNotRunning:    []absentNode{},
		DiskAlarms:         []string{},
		QueuesDown:         []downQueue{},
		QueuesBelowMinimum: []management.QueueName{},
		NodesDrained:       []drainedNode{},
	}
	holders := 0
	for _, node := range nodes {
		if !node.Witness && !node.BeingDrained {
			holders++
		}
		if node.BeingDrained {
			status.NodesDrained = append(status.NodesDrained, newDrainedNode(node, queues))
		}
		if node.Role != "learner" {
			status.Voters++
		}
		if node.Role == "leader" {
			status.Leader = &node.Name
		}
		if !node.Running || node.State != "running" {
			status.NodesNotRunning = append(status.NodesNotRunning, absentNode{node.Name, node.State})
		}
		if node.DiskFreeAlarm {
			status.DiskAlarms = append(status.DiskAlarms, node.Name)
		}
	}
	for _, queue := range queues {
		if queueIsDown(queue) {
			status.QueuesDown = append(status.QueuesDown, downQueue{queue.Vhost, queue.Name, queue.Node})
			continue
		}
		if len(queue.Online) < min(queue.ReplicationFactor, holders) {
			status.QueuesShort++
		}
		if len(queue.Online) < queue.MinCopies {
			status.QueuesBelowMinimum = append(status.QueuesBelowMinimum, management.QueueName{Name: queue.Name, Vhost: queue.Vhost})
		}
	}
	problems := status.problems()
	status.Healthy = len(problems) == 0
	if status.Healthy {
		status.Summary = "All is well: every node is running and no queue is down."
	} else {
		status.Summary = "The cluster needs attention: " + strings.Join(problems, "; ") + "."
	}
	return status
}

func (s clusterStatus) problems() []string {
	var problems []string
	if s.Leader == nil {
		problems = append(problems, "there is no leader, so topology changes fail until a majority of the voters is back")
	}
	count := func(some, all int, noun, trouble string) {
		if all != 1 {
			noun += "s"
		}
		verb := "are"
		if some == 1 {
			verb = "is"
		}
		if some > 0 {
			problems = append(problems, fmt.Sprintf("%d of %d %s %s %s", some, all, noun, verb, trouble))
		}
	}
	count(len(s.NodesNotRunning), s.Nodes, "node", "not running")
	count(len(s.DiskAlarms), s.Nodes, "node", "low on disk space")
	count(len(s.QueuesDown), s.Queues, "queue", "down")
	count(s.QueuesShort, s.Queues, "queue", "short of copies")
	count(len(s.QueuesBelowMinimum), s.Queues, "queue", "below the minimum of copies, so publishes wait")
	if problem := fewVoters(s.Voters, s.Nodes); problem != "" {
		problems = append(problems, problem)
	}
	for _, node := range s.NodesDrained {
		if node.Obstacle != "" {
			problems = append(problems, fmt.Sprintf("the drain of '%s' is stuck while %s", node.Name, node.Obstacle))
		}
	}
	return problems
}

func (s clusterStatus) text() string {
	messages := fmt.Sprintf("%d ready, %d unacked", s.Ready, s.Unacknowledged)
	if len(s.QueuesDown) > 0 {
		messages += ", and an unknown number in queues that are down"
	}
	var facts textTable
	facts.add("Cluster", s.ClusterName)
	facts.add("Answered by", s.AnsweredBy)
	facts.add("Leader", *cmp.Or(s.Leader, new("none")))
	facts.add("Nodes", fmt.Sprintf("%d of %d running", s.Nodes-len(s.NodesNotRunning), s.Nodes))
	facts.add("Queues", fmt.Sprintf("%d of %d running", s.Queues-len(s.QueuesDown), s.Queues))
	facts.add("Messages", messages)
	facts.add("Connections", strconv.Itoa(s.Connections))
	facts.add("Consumers", strconv.Itoa(s.Consumers))
	if len(s.DiskAlarms) > 0 {
		facts.add("Low on disk", listOrNone(s.DiskAlarms))
	}
	text := printable(s.Summary) + "\n\n" + facts.String()

	if len(s.NodesNotRunning) > 0 {
		var table textTable
		table.add("NAME", "STATE")
		for _, node := range s.NodesNotRunning {
			table.add(node.Name, node.State)
		}
		text += "\nNodes not running:\n" + table.String()
	}
	if len(s.QueuesDown) > 0 {
		var table textTable
		table.add("VHOST", "NAME", "NODE")
		for _, queue := range s.QueuesDown {
			table.add(queue.Vhost, queue.Name, queue.Node)
		}
		text += "\nQueues that are down:\n" + table.String()
	}
	if len(s.QueuesBelowMinimum) > 0 {
		var table textTable
		table.add("VHOST", "NAME")
		for _, queue := range s.QueuesBelowMinimum {
			table.add(queue.Vhost, queue.Name)
		}
		text += "\nQueues below their minimum of copies:\n" + table.String()
	}
	if len(s.NodesDrained) > 0 {
		var table textTable
		table.add("NAME", "QUEUES LEFT")
		for _, node := range s.NodesDrained {
			table.add(node.Name, nameQueues(node.Queues))
		}
		text += "\nDrained nodes:\n" + table.String()
	}
	return text
}
