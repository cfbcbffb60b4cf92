package report

import (
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// joinParts describes a partitioned queue, but for its traffic and its settings. A member is online if all of its copies are.
func joinParts(parts []schema.Queue) schema.Queue {
	first := &parts[0]
	queue := schema.Queue{
		Name: first.Name, Vhost: first.Vhost, Type: first.Type, Durable: first.Durable, AutoDelete: first.AutoDelete, State: first.State,
		Node: first.Node, Leader: first.Leader, ReplicationFactor: first.ReplicationFactor, MinCopies: first.MinCopies, Parts: parts,
	}
	var offline []string
	for _, part := range parts {
		if part.State != first.State {
			queue.State = schema.QueuePartial
		}
		queue.Add(int(part.Ready), int(part.Unacknowledged))
		queue.AddRates(part.ReadyDetails.Rate, part.UnacknowledgedDetails.Rate)
		queue.Consumers, queue.StoredBytes = max(queue.Consumers, part.Consumers), queue.StoredBytes+part.StoredBytes
		queue.Damaged, queue.Held, queue.Moves = queue.Damaged+part.Damaged, queue.Held+part.Held, append(queue.Moves, part.Moves...)
		queue.Members, queue.Awaited, queue.AbsentHolders = union(queue.Members, part.Members), union(queue.Awaited, part.Awaited), union(queue.AbsentHolders, part.AbsentHolders)
		offline = union(offline, without(part.Members, part.Online))
		for _, holder := range part.Holders {
			at, found := slices.BinarySearchFunc(queue.Holders, holder.Node, func(h schema.Holder, node string) int { return schema.CompareNodes(h.Node, node) })
			if !found {
				queue.Holders = slices.Insert(queue.Holders, at, schema.Holder{Node: holder.Node})
			}
			queue.Holders[at].Messages += holder.Messages
			queue.Holders[at].Bytes += holder.Bytes
		}
	}
	queue.Online = without(queue.Members, offline)
	return queue
}

func union(nodes, more []string) []string {
	nodes = append(nodes, without(more, nodes)...)
	slices.SortFunc(nodes, schema.CompareNodes)
	return nodes
}

func without(nodes, others []string) []string {
	return slices.DeleteFunc(append([]string{}, nodes...), func(node string) bool { return slices.Contains(others, node) })
}
