package report

import (
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/host"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/management"
)

func (v *view) describeQueues() []management.Queue {
	depths, failures := map[ident.Queue]*host.Depth{}, map[ident.Queue]uint64{}
	for _, answer := range v.reports {
		for i, depth := range answer.Depths {
			depths[depth.Queue] = &answer.Depths[i]
		}
		for id, count := range answer.Failures {
			failures[id] += count
		}
	}
	queues := make([]management.Queue, len(v.queues))
	for i, record := range v.queues {
		queues[i] = v.describeQueue(record, depths[record.ID])
		queues[i].PublishFailed = failures[record.ID]
	}
	return queues
}

// describeQueue gets no depth if no node answered as the queue's owner.
func (v *view) describeQueue(record *catalog.Queue, depth *host.Depth) management.Queue {
	queue := management.Queue{
		Name: record.Name, Vhost: record.Vhost, Type: string(record.Type()), Durable: record.Durable, AutoDelete: record.AutoDelete,
		Exclusive: record.IsExclusive(), Arguments: record.Arguments.Map(), State: "down", Node: v.names[record.Owner],
		Online: []string{}, ReplicationFactor: record.Factor, MinCopies: v.minCopies[record.ID],
	}
	if depth != nil {
		queue.State, queue.Consumers = "running", depth.Consumers
		queue.Add(depth.Ready, depth.Unacknowledged)
	}
	for _, node := range record.Copies {
		held := v.describeCopy(record, depth, node)
		if queue.Members = append(queue.Members, held.Node); held.InSync && depth != nil && v.reports[node] != nil {
			queue.Online = append(queue.Online, held.Node)
		}
		if record.Replicated() {
			queue.Copies = append(queue.Copies, held)
		}
	}
	return queue
}

func (v *view) describeCopy(record *catalog.Queue, depth *host.Depth, node ident.Node) management.Copy {
	held := management.Copy{Node: v.names[node], State: "waiting", InSync: slices.Contains(record.InSync, node)}
	var lag host.Lag
	if depth != nil {
		if i := slices.IndexFunc(depth.Lags, func(lag host.Lag) bool { return lag.Node == node }); i >= 0 {
			lag = depth.Lags[i]
		}
	}
	switch {
	case v.reports[node] == nil:
		held.State = "unreachable"
	case depth == nil:
	case node == record.Owner:
		held.State, held.Lag = "owner", &lag.Messages
	case held.InSync:
		held.State, held.Lag = "in-sync", &lag.Messages
	case lag.Node != 0:
		held.State, held.Lag, held.RepairPercent = "repairing", &lag.Messages, new(100-100*lag.Messages/max(lag.Messages+lag.Copied, 1))
	}
	return held
}
