package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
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
	schema.Status
	ClusterName string `json:"cluster_name"`
	AnsweredBy  string `json:"answered_by"`
	Connections int    `json:"connections"`
	Consumers   int    `json:"consumers"`
	schema.Depth
}

func reportClusterStatus(cmd *cobra.Command, _ []string) (report, error) {
	var overview schema.Overview
	if err := getJSON(cmd, "/api/overview", &overview); err != nil {
		return report{}, err
	}
	status := clusterStatus{
		ClusterName: overview.ClusterName, AnsweredBy: overview.Node,
		Connections: overview.ObjectTotals.Connections, Consumers: overview.ObjectTotals.Consumers, Depth: overview.QueueTotals.Depth,
	}
	err := getJSON(cmd, "/api/warren/status", &status.Status)
	return report{status, status.text()}, err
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
	all, label := s.Queues+s.FurtherParts, "Queues"
	if s.FurtherParts > 0 {
		label = "Queues and parts"
	}
	facts.add(label, fmt.Sprintf("%d of %d running", all-len(s.QueuesDown)-s.QueuesStalled, all))
	facts.add("Messages", messages)
	facts.add("Connections", strconv.Itoa(s.Connections))
	facts.add("Consumers", strconv.Itoa(s.Consumers))
	if len(s.MemoryAlarms) > 0 {
		facts.add("Low on memory", listOrNone(s.MemoryAlarms))
	}
	if len(s.DiskAlarms) > 0 {
		facts.add("Low on disk", listOrNone(s.DiskAlarms))
	}

	var absent, down, short, drained textTable
	for _, node := range s.NodesNotRunning {
		absent.add(node.Name, node.State)
	}
	for _, queue := range s.QueuesDown {
		down.add(queue.Vhost, withPart(queue.QueueName), queue.Node)
	}
	for _, queue := range s.QueuesBelowMinimum {
		short.add(queue.Vhost, withPart(queue))
	}
	for _, node := range s.NodesDrained {
		drained.add(node.Name, nameQueues(node.Queues))
	}
	return printable(s.Summary) + "\n\n" + facts.String() +
		absent.section("Nodes not running", "NAME", "STATE") +
		down.section("Queues that are down", "VHOST", "NAME", "NODE") +
		short.section("Queues below their minimum of copies", "VHOST", "NAME") +
		drained.section("Drained nodes", "NAME", "QUEUES LEFT")
}
