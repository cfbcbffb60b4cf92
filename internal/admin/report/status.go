package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxExamples is how many queues a risk or an event names.
const maxExamples = 5

// A placed queue is a record, with what the catalog says of it at that moment.
type placed struct {
	*catalog.Queue
	wanted, minimum int
	down            bool
}

// place belongs on the loop. It does no more than it must there, since there may be very many queues.
func place(c *catalog.Catalog, records []*catalog.Queue) []placed {
	all := make([]placed, len(records))
	for i, record := range records {
		if all[i] = (placed{record, 1, 1, c.Down(record)}); record.Replicated() {
			all[i].wanted, all[i].minimum = c.WantedCopies(record), c.MinCopies(record)
		}
	}
	return all
}

// NameOf names a queue as the documents do.
func NameOf(queue *catalog.Queue) schema.QueueName {
	return schema.QueueName{Name: queue.Name, Vhost: queue.Vhost, Part: queue.PartNumber()}
}

func byName(a, b schema.QueueName) int {
	return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Part, b.Part))
}

// online counts the copies that are in sync on running nodes. It is 0 while the queue is down.
func (p placed) online(running map[ident.Node]bool) int {
	if p.down || !running[p.Owner] {
		return 0
	}
	return count(p.InSync, func(node ident.Node) bool { return running[node] })
}

func count[T any](items []T, matches func(T) bool) (number int) {
	for _, item := range items {
		if matches(item) {
			number++
		}
	}
	return number
}

// Status judges the whole cluster, with a question to each node and none about a queue.
func (r *Reporter) Status(ctx context.Context) (*schema.Status, error) {
	var queues []placed
	forgotten := 0
	voters, running := map[ident.Node]bool{}, map[ident.Node]bool{}
	nodes, err := r.nodes(ctx, func(c *catalog.Catalog) {
		queues = place(c, r.queues(Question{}))
		for _, member := range c.Members() {
			// A node that has just been forgotten keeps its vote for a moment, and will not use it.
			if r.votes(member.ID) && member.Health != catalog.Removed {
				voters[member.ID] = true
			} else if c.MemberNamed(member.Name) == nil {
				forgotten++
			}
		}
	})
	if err != nil {
		return nil, err
	}
	further := count(queues, func(queue placed) bool { return !queue.IsFirst() })
	s := &schema.Status{
		Nodes: len(nodes), Voters: len(voters), Queues: len(queues) - further, FurtherParts: further, NodesNotRunning: []schema.AbsentNode{}, DiskAlarms: []string{}, MemoryAlarms: []string{},
		QueuesDown: []schema.DownQueue{}, QueuesBelowMinimum: []schema.QueueName{}, NodesDrained: []schema.DrainedNode{}, Forgotten: forgotten,
	}
	names := map[ident.Node]string{}
	for _, node := range nodes {
		running[node.id], names[node.id] = node.Running, node.Name
		addNode(s, node, queues)
	}
	for _, queue := range queues {
		switch online := queue.online(running); {
		case online == 0:
			s.QueuesDown = append(s.QueuesDown, schema.DownQueue{QueueName: NameOf(queue.Queue), Node: cmp.Or(names[queue.Owner], "a former member")})
		case s.Leader == nil && online < len(queue.InSync):
			s.QueuesStalled++
		case online < queue.minimum:
			s.QueuesBelowMinimum = append(s.QueuesBelowMinimum, NameOf(queue.Queue))
			fallthrough
		default:
			if online < queue.wanted {
				s.QueuesShort++
			}
		}
	}
	slices.SortFunc(s.QueuesDown, func(a, b schema.DownQueue) int { return byName(a.QueueName, b.QueueName) })
	slices.SortFunc(s.QueuesBelowMinimum, byName)
	s.Risks = risks(nodes, voters, running, queues)
	s.Conclude()
	return s, nil
}

func addNode(s *schema.Status, node describedNode, queues []placed) {
	if node.Role == "leader" {
		s.Leader = &node.Name
	}
	if !node.Running {
		s.NodesNotRunning = append(s.NodesNotRunning, schema.AbsentNode{Name: node.Name, State: node.State})
	}
	if node.DiskFreeAlarm {
		s.DiskAlarms = append(s.DiskAlarms, node.Name)
	}
	if node.MemoryAlarm {
		s.MemoryAlarms = append(s.MemoryAlarms, node.Name)
	}
	if node.BeingDrained {
		drained := schema.DrainedNode{Name: node.Name, Queues: []schema.QueueName{}, Obstacle: node.DrainObstacle}
		for _, queue := range queues {
			if slices.Contains(queue.Copies, node.id) {
				drained.Queues = append(drained.Queues, NameOf(queue.Queue))
			}
		}
		slices.SortFunc(drained.Queues, byName)
		s.NodesDrained = append(s.NodesDrained, drained)
	}
}

// risks says what each running node's death would do. Without a majority a queue
// neither fails over nor drops a dead copy, so then it needs all that are in sync.
func risks(nodes []describedNode, voters, running map[ident.Node]bool, queues []placed) []schema.Risk {
	votes := count(nodes, func(node describedNode) bool { return voters[node.id] && node.Running })
	byNode := map[ident.Node]*schema.Risk{}
	for _, node := range nodes {
		left := votes
		if voters[node.id] {
			left--
		}
		byNode[node.id] = &schema.Risk{Node: node.Name, Examples: []schema.QueueName{}, Majority: 2*left <= len(voters)}
	}
	for _, queue := range queues {
		online := queue.online(running)
		for _, node := range queue.InSync {
			switch risk := byNode[node]; {
			case online == 0 || !running[node]:
			case online == 1 || risk.Majority:
				risk.Down, risk.Examples = risk.Down+1, withExample(risk.Examples, NameOf(queue.Queue))
				if online == 1 && !queue.Survives() && queue.Part == nil {
					risk.Deleted++
				}
			case online == queue.minimum:
				risk.Waiting++
			}
		}
	}
	all := []schema.Risk{}
	for _, node := range nodes {
		if node.Running {
			all = append(all, *byNode[node.id])
		}
	}
	return all
}

// withExample keeps the first few names.
func withExample(examples []schema.QueueName, name schema.QueueName) []schema.QueueName {
	at, found := slices.BinarySearchFunc(examples, name, byName)
	if found || at == maxExamples {
		return examples
	}
	examples = slices.Insert(examples, at, name)
	return examples[:min(len(examples), maxExamples)]
}
