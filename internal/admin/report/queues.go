package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

// A QueueView is a view of some queues.
type QueueView struct {
	*View
	Queues []*catalog.Queue
	// minCopies and Down are for the replicated queues.
	minCopies  map[ident.Queue]int
	Down       map[ident.Queue]bool
	leaderless bool
}

// successionPatience is how long after its start a document may still wait for a queue's next owner.
const successionPatience = 1700 * time.Millisecond

// about asks about one queue if that is named, or else those of a vhost, or else all.
func about(vhost, name string) func(*catalog.Catalog) (Question, error) {
	return func(c *catalog.Catalog) (Question, error) {
		q := Question{Queues: true, Vhost: vhost}
		switch found := c.Vhost(vhost); {
		case vhost != "" && found == nil, name != "" && found.Queue(name) == nil:
			return q, ErrNotFound
		case name != "":
			q.Queue, q.Consumers = found.Queue(name).ID, true
		}
		return q, nil
	}
}

// FindPart returns a part of a partitioned queue, or any other queue for part 0.
func FindPart(c *catalog.Catalog, name schema.QueueName) (*catalog.Queue, error) {
	if c.Vhost(name.Vhost) == nil || c.Vhost(name.Vhost).Queue(name.Name) == nil {
		return nil, ErrNotFound
	}
	switch parts := c.Parts(c.Vhost(name.Vhost).Queue(name.Name)); {
	case len(parts) == 1 && name.Part != 0:
		return nil, Refusal(fmt.Sprintf("queue '%s' is not partitioned, so name no part", name.Name))
	case len(parts) > 1 && (name.Part < 1 || name.Part > len(parts)):
		return nil, Refusal(fmt.Sprintf("queue '%s' is partitioned; name one of its parts, from 1 to %d, with --part or \"part\"", name.Name, len(parts)))
	default:
		return parts[max(name.Part, 1)-1], nil
	}
}

// lookAtQueues looks again if a queue was between two owners, since it would seem down and empty.
func (r *Reporter) lookAtQueues(ctx context.Context, ask func(*catalog.Catalog) (Question, error)) (*QueueView, error) {
	patience, cancel := context.WithTimeout(ctx, successionPatience)
	defer cancel()
	v, err := r.lookOnce(ctx, ask)
	for err == nil && r.awaitSuccession(patience, v) {
		again, err := r.lookOnce(patience, ask)
		if errors.Is(err, ErrNotFound) {
			return nil, err
		} else if err == nil {
			v = again
		}
	}
	return v, err
}

// awaitSuccession reports whether a queue that no node answered for may have an owner by now.
func (r *Reporter) awaitSuccession(ctx context.Context, v *QueueView) (changed bool) {
	depths := v.Depths()
	unanswered := slices.DeleteFunc(slices.Clone(v.Queues), func(record *catalog.Queue) bool {
		return depths[record.ID] != nil || !slices.ContainsFunc(record.InSync, func(node ident.Node) bool { return v.Shares[node] != nil })
	})
	for len(unanswered) > 0 && !changed {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
		if r.Read(func(c *catalog.Catalog) {
			changed = slices.ContainsFunc(unanswered, func(was *catalog.Queue) bool {
				// An owner that answered without the queue is ahead of this node, or behind it.
				now := c.Queue(was.ID)
				return now == nil || now.Epoch != was.Epoch || v.Shares[was.Owner] != nil && !c.Down(now)
			})
		}) != nil {
			return false
		}
	}
	return changed
}

// LookAtPart asks every node about what FindPart finds, and does not wait for it to get an owner.
func (r *Reporter) LookAtPart(ctx context.Context, name schema.QueueName) (*QueueView, error) {
	v, err := r.lookOnce(ctx, func(c *catalog.Catalog) (Question, error) {
		record, err := FindPart(c, name)
		if err != nil {
			return Question{}, err
		}
		return Question{Queues: true, Vhost: name.Vhost, Queue: record.ID}, nil
	})
	if err == nil {
		v.Queues = v.Queues[max(name.Part, 1)-1:][:1]
	}
	return v, err
}

func (r *Reporter) lookOnce(ctx context.Context, ask func(*catalog.Catalog) (Question, error)) (v *QueueView, err error) {
	v = &QueueView{minCopies: map[ident.Queue]int{}, Down: map[ident.Queue]bool{}}
	v.View, err = r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		q, err := ask(c)
		if err != nil {
			return q, err
		}
		v.Queues, v.leaderless = r.queues(q), r.options.Consensus.Leader() == 0
		for _, record := range v.Queues {
			if record.Replicated() {
				v.minCopies[record.ID], v.Down[record.ID] = c.MinCopies(record), c.Down(record)
			}
		}
		return q, nil
	})
	return v, err
}

// Queues lists the queues of a vhost, or of all if it is empty, by vhost and name.
func (r *Reporter) Queues(ctx context.Context, vhost string) ([]schema.Queue, error) {
	v, err := r.lookAtQueues(ctx, about(vhost, ""))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(v.Queues, func(a, b *catalog.Queue) int { return byName(NameOf(a), NameOf(b)) })
	return v.describeQueues(), nil
}

// Queue describes one queue, and its consumers.
func (r *Reporter) Queue(ctx context.Context, vhost, name string) (*schema.Queue, error) {
	v, err := r.lookAtQueues(ctx, about(vhost, name))
	if err != nil {
		return nil, err
	}
	queue := &v.describeQueues()[0]
	queue.ConsumerDetails = v.consumers()
	for _, consumer := range queue.ConsumerDetails {
		if consumer.Exclusive {
			queue.ExclusiveConsumer = consumer.Tag
		} else if consumer.Activity == "single_active" && queue.Parts == nil {
			queue.ActiveConsumer = consumer.Tag
		}
		for _, number := range consumer.ActiveParts {
			if number <= len(queue.Parts) { // another node may be ahead of this one
				queue.Parts[number-1].ActiveConsumer = consumer.Tag
			}
		}
	}
	return queue, nil
}

// Depths has the queues whose owners answered.
func (v *View) Depths() map[ident.Queue]*host.Depth {
	depths := map[ident.Queue]*host.Depth{}
	for _, share := range v.Shares {
		for i, depth := range share.Depths {
			depths[depth.Queue] = &share.Depths[i]
		}
	}
	return depths
}

func (v *QueueView) describeQueues() []schema.Queue {
	depths, queues := v.Depths(), make([]schema.Queue, 0, len(v.Queues))
	describe := func(record *catalog.Queue) schema.Queue {
		queue := v.describeQueue(record, depths[record.ID])
		queue.Moves = v.DescribeMoves(record, record.Moves, depths[record.ID])
		v.addTraffic(&queue, record.ID)
		v.addHeld(&queue, record.ID)
		return queue
	}
	for i, record := range v.Queues {
		var queue schema.Queue
		switch {
		case record.Part == nil:
			queue = describe(record)
		case record.IsFirst():
			queue = joinParts(definitions.Each(v.Queues[i:][:len(record.Part.All)], describe))
			v.addTraffic(&queue, record.Part.All...)
		default:
			continue
		}
		addSettings(&queue, record)
		queues = append(queues, queue)
	}
	return queues
}

func (v *View) addTraffic(queue *schema.Queue, ids ...ident.Queue) {
	var traffic meter.Readings
	var quietFrom time.Time
	for _, share := range v.Shares {
		for _, id := range ids {
			if traffic = traffic.Plus(share.Traffic[id].Readings); share.Traffic[id].QuietFrom.After(quietFrom) {
				quietFrom = share.Traffic[id].QuietFrom
			}
		}
	}
	queue.Stats, queue.PublishFailed = schema.NewQueueStats(traffic), uint64(traffic[meter.Fail].Total)
	if !quietFrom.IsZero() && time.Now().After(quietFrom) {
		queue.IdleSince = quietFrom.UTC().Format("2006-01-02T15:04:05.000-07:00")
	}
}

func (v *View) addHeld(queue *schema.Queue, id ident.Queue) {
	var all []holding.Held
	for node, share := range v.Shares {
		if held, holds := share.Held[id]; holds {
			all, queue.Holders = append(all, held), append(queue.Holders, schema.Holder{Node: v.Names[node], Messages: held.Messages, Bytes: held.Bytes})
		}
	}
	for node, queues := range v.holding {
		if _, holds := slices.BinarySearch(queues, id); holds && v.Shares[node] == nil {
			queue.AbsentHolders = append(queue.AbsentHolders, v.Names[node])
		}
	}
	if slices.SortFunc(queue.AbsentHolders, schema.CompareNodes); len(all) > 0 {
		queue.Held = holding.Distinct(all)
		slices.SortFunc(queue.Holders, func(a, b schema.Holder) int { return schema.CompareNodes(a.Node, b.Node) })
	}
}

func addSettings(queue *schema.Queue, record *catalog.Queue) {
	queue.Arguments = definitions.Arguments(record)
	if queue.EffectivePolicy = record.Applied.Table().Map(); record.Applied != nil {
		queue.Policy, queue.OperatorPolicy = record.Applied.Policy, record.Applied.Operator
	}
	if settings := record.Settings(); settings.DeliveryLimit != catalog.None {
		queue.DeliveryLimit = settings.DeliveryLimit
	} else if settings.Quorum {
		queue.DeliveryLimit = "unlimited"
	}
}

// describeQueue gets no depth if no node answered as the queue's owner.
func (v *QueueView) describeQueue(record *catalog.Queue, depth *host.Depth) schema.Queue {
	queue := schema.Queue{
		Name: record.Name, Vhost: record.Vhost, Type: string(record.Type()), Durable: record.Durable, AutoDelete: record.AutoDelete,
		Exclusive: record.IsExclusive(), Part: record.PartNumber(), Waits: record.Waits(), State: schema.QueueDown, Node: v.Names[record.Owner], Leader: v.Names[record.Owner],
		Online: []string{}, ReplicationFactor: record.Factor, MinCopies: v.minCopies[record.ID],
	}
	if depth != nil {
		queue.State, queue.Consumers, queue.StoredBytes = schema.QueueRunning, depth.Consumers, depth.Bytes
		if queue.Damaged = depth.Damaged; record.IsStream() {
			queue.StreamOffsets = &schema.StreamOffsets{First: depth.FirstOffset, Next: depth.NextOffset}
		}
		queue.Add(depth.Ready, depth.Unacknowledged)
		queue.AddRates(depth.ReadyRate, depth.UnacknowledgedRate)
	} else if record.Part == nil {
		queue.Add(v.storedInSync(record), 0)
	}
	for _, node := range record.Keepers() {
		if record.Misses(node) {
			queue.Awaited = append(queue.Awaited, v.Names[node])
		}
	}
	for _, node := range record.Copies {
		held := v.describeCopy(record, depth, node)
		if queue.Members = append(queue.Members, held.Node); held.InSync && depth != nil && v.Shares[node] != nil {
			queue.Online = append(queue.Online, held.Node)
		}
		if record.Replicated() {
			queue.Copies = append(queue.Copies, held)
		}
	}
	if depth != nil && v.leaderless && len(queue.Online) < len(record.InSync) {
		queue.State = schema.QueueStalled
	}
	return queue
}

// storedInSync is what the copies that can be reached say of the one queue asked about.
func (v *QueueView) storedInSync(record *catalog.Queue) (messages int) {
	for _, node := range record.InSync {
		if share := v.Shares[node]; share != nil && share.Stored != nil {
			messages = max(messages, share.Stored.Messages)
		}
	}
	return messages
}

func (v *QueueView) describeCopy(record *catalog.Queue, depth *host.Depth, node ident.Node) schema.Copy {
	held := schema.Copy{Node: v.Names[node], State: "waiting", InSync: slices.Contains(record.InSync, node)}
	var lag host.Lag
	if depth != nil {
		if i := slices.IndexFunc(depth.Lags, func(lag host.Lag) bool { return lag.Node == node }); i >= 0 {
			lag = depth.Lags[i]
		}
	}
	switch {
	case v.Shares[node] == nil:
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
