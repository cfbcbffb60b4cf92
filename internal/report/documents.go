package report

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/internal/auth"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/version"
)

var (
	// ErrNotFound means that there is no such vhost or queue.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that the node has no catalog yet, or is stopping.
	ErrUnavailable = errors.New("the node is starting, joining a cluster or stopping")
)

// A view is the cluster at one moment. It shares only unchanging records with the loop.
type view struct {
	reports   map[ident.Node]*report
	names     map[ident.Node]string
	nodes     []management.Node
	queues    []*catalog.Queue
	exchanges int
	// minCopies and down are for the replicated queues.
	minCopies map[ident.Queue]int
	down      map[ident.Queue]bool
}

// look surveys the cluster with the question that choose returns in a turn.
func (r *Reporter) look(ctx context.Context, choose func() (question, error)) (*view, error) {
	views, err := make(chan *view, 1), ErrUnavailable
	r.loop.Do(func() {
		var q question
		if q, err = choose(); err != nil {
			return
		}
		v := &view{queues: r.queues(q), names: map[ident.Node]string{}, exchanges: r.options.Catalog.ExchangeCount()}
		v.minCopies, v.down = map[ident.Queue]int{}, map[ident.Queue]bool{}
		for _, record := range v.queues {
			if record.Replicated() {
				v.minCopies[record.ID], v.down[record.ID] = r.options.Catalog.MinCopies(record), r.options.Catalog.Down(record)
			}
		}
		r.ask(q, func(reports map[ident.Node]*report) {
			v.reports = reports
			for _, member := range r.options.Catalog.Members() {
				if v.names[member.ID] = member.Name; member.Health != catalog.Removed {
					v.nodes = append(v.nodes, r.describe(member, reports[member.ID]))
				}
			}
			views <- v
		})
	})
	if err != nil {
		return nil, err
	}
	select {
	case v := <-views:
		return v, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Hash returns a user's password hash, which is nil for an unknown user.
func (r *Reporter) Hash(user string) (hash auth.Hash, err error) {
	err = ErrUnavailable
	r.loop.Do(func() {
		if r.options.Catalog.Index() > 0 {
			hash, err = r.options.Catalog.User(user).Hash, nil
		}
	})
	return hash, err
}

func (r *Reporter) describe(member *catalog.Member, answer *report) management.Node {
	node := management.Node{
		Name: member.Name, Type: "disc", State: string(member.Health), Role: "learner",
		ClusterAddress: member.Address, Queues: r.options.Catalog.Owned(member.ID), Witness: member.Witness,
	}
	if raft := r.options.Consensus; raft.Leader() == member.ID {
		node.Role = "leader"
	} else if raft.Role(member.ID) == consensus.Voter {
		node.Role = "voter"
	}
	switch {
	case member.Health == catalog.Running && answer == nil:
		node.State = "unreachable"
	case member.Health == catalog.Running && !slices.ContainsFunc(answer.Listeners, func(l management.Listener) bool { return l.Protocol == "amqp" }):
		node.State = string(catalog.Joining)
	}
	if node.Running = node.State == string(catalog.Running); answer != nil {
		node.Version, node.OSPid, node.UptimeMillis = answer.Version, strconv.Itoa(answer.Pid), answer.Uptime.Milliseconds()
		node.Connections, node.DiskFree = answer.Counts.Connections, answer.DiskFree
		node.DiskFreeLimit, node.DiskFreeAlarm = answer.DiskFreeLimit, answer.DiskAlarm
	}
	return node
}

// Nodes lists the members by name.
func (r *Reporter) Nodes(ctx context.Context) ([]management.Node, error) {
	v, err := r.look(ctx, func() (question, error) { return question{}, nil })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(v.nodes, func(a, b management.Node) int { return cmp.Compare(a.Name, b.Name) })
	return v.nodes, nil
}

// Overview sums up the cluster.
func (r *Reporter) Overview(ctx context.Context) (management.Overview, error) {
	v, err := r.look(ctx, func() (question, error) { return question{AllQueues: true}, nil })
	if err != nil {
		return management.Overview{}, err
	}
	overview := management.Overview{
		ClusterName: r.options.ClusterName, Node: v.names[r.options.Node], ProductName: "Warren", ProductVersion: version.Warren,
		RabbitMQVersion: version.RabbitMQ, ManagementVersion: version.RabbitMQ,
		ObjectTotals: management.ObjectTotals{Exchanges: v.exchanges, Queues: len(v.queues)},
	}
	for node, answer := range v.reports {
		overview.ObjectTotals.Connections += answer.Counts.Connections
		overview.ObjectTotals.Channels += answer.Counts.Channels
		overview.MessageStats.Add(answer.Counts.Messages)
		for _, depth := range answer.Depths {
			overview.ObjectTotals.Consumers += depth.Consumers
			overview.QueueTotals.Add(depth.Ready, depth.Unacknowledged)
		}
		for _, listener := range answer.Listeners {
			listener.Node = v.names[node]
			overview.Listeners = append(overview.Listeners, listener)
		}
	}
	slices.SortFunc(overview.Listeners, func(a, b management.Listener) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Protocol, b.Protocol))
	})
	return overview, nil
}

// Queues lists the queues of a vhost, or of all if it is empty, by vhost and name.
func (r *Reporter) Queues(ctx context.Context, vhost string) ([]management.Queue, error) {
	v, err := r.look(ctx, func() (question, error) {
		if vhost != "" && r.options.Catalog.Vhost(vhost) == nil {
			return question{}, ErrNotFound
		}
		return question{AllQueues: true}, nil
	})
	if err != nil {
		return nil, err
	}
	v.queues = slices.DeleteFunc(v.queues, func(record *catalog.Queue) bool { return vhost != "" && record.Vhost != vhost })
	slices.SortFunc(v.queues, func(a, b *catalog.Queue) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return v.describeQueues(), nil
}

// Queue describes one queue.
func (r *Reporter) Queue(ctx context.Context, vhost, name string) (management.Queue, error) {
	v, err := r.lookAtQueue(ctx, vhost, name)
	if err != nil {
		return management.Queue{}, err
	}
	return v.describeQueues()[0], nil
}

func (r *Reporter) lookAtQueue(ctx context.Context, vhost, name string) (*view, error) {
	return r.look(ctx, func() (question, error) {
		if found := r.options.Catalog.Vhost(vhost); found != nil && found.Queue(name) != nil {
			return question{Queue: found.Queue(name).ID}, nil
		}
		return question{}, ErrNotFound
	})
}
