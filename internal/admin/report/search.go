package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Search picks a page of queues. Only those are described, so it stays quick however many there are.
type Search struct {
	// Sees picks the vhosts. Name is any part of a queue's, in any case, and Node one that has a copy.
	Sees       func(*catalog.Vhost) bool
	Name, Node string
	// Sort is "name", "risk" or one of the measures. The last two put the most first, unless Reverse is set.
	Sort           string
	Reverse        bool
	Page, PageSize int
}

// A measure is one node's part in a number that queues can be sorted by.
type measure func(host.Depth, meter.Readings) float64

var measures = map[string]measure{
	"ready":        func(d host.Depth, _ meter.Readings) float64 { return float64(d.Ready) },
	"unacked":      func(d host.Depth, _ meter.Readings) float64 { return float64(d.Unacknowledged) },
	"consumers":    func(d host.Depth, _ meter.Readings) float64 { return float64(d.Consumers) },
	"publish_rate": func(_ host.Depth, r meter.Readings) float64 { return r[meter.Publish].Rate },
	"deliver_rate": func(_ host.Depth, r meter.Readings) float64 {
		return r[meter.Deliver].Rate + r[meter.DeliverNoAck].Rate + r[meter.Get].Rate + r[meter.GetNoAck].Rate
	},
}

// Ranking is a measure of the queues for which it is not 0.
type Ranking struct {
	Queues []ident.Queue `json:"queues"`
	Values []float64     `json:"values"`
}

func (r *Reporter) rank(ranking *Ranking, by measure, record *catalog.Queue) {
	depth, _ := r.options.Host.Depth(record)
	if !record.IsFirst() {
		depth.Consumers = 0 // they are the first part's too
	}
	var readings meter.Readings
	if traffic := r.options.Courier.Traffic(record.ID); traffic != nil {
		readings = traffic.Read(r.loop.Now())
	}
	if value := by(depth, readings); value != 0 {
		ranking.Queues, ranking.Values = append(ranking.Queues, record.First()), append(ranking.Values, value)
	}
}

// risk is highest for a queue that is down, then for one that lacks copies, then for one that moves.
func (p placed) risk(running map[ident.Node]bool) float64 {
	switch online := p.online(running); {
	case online == 0:
		return 3
	case online < max(p.wanted, p.minimum):
		return 2
	case len(p.Moves) > 0:
		return 1
	default:
		return 0
	}
}

// FindQueues gives the last page for a number past it.
func (r *Reporter) FindQueues(ctx context.Context, s Search) (*schema.Page[schema.Queue], error) {
	if measures[s.Sort] == nil && s.Sort != "name" && s.Sort != "risk" {
		return nil, Refusal(fmt.Sprintf("sort must be name, risk, %s", strings.Join(slices.Sorted(maps.Keys(measures)), ", ")))
	}
	found, total, err := r.findRecords(ctx, s)
	if err != nil {
		return nil, err
	}
	p := &schema.Page[schema.Queue]{Items: []schema.Queue{}, PageSize: s.PageSize, FilteredCount: len(found), TotalCount: total}
	p.PageCount = (len(found) + s.PageSize - 1) / s.PageSize
	if p.Page = max(min(s.Page, p.PageCount), 1); len(found) == 0 {
		return p, nil
	}
	v, err := r.lookAtQueues(ctx, func(*catalog.Catalog) (Question, error) {
		return Question{Queues: true, Some: found[(p.Page-1)*s.PageSize : min(p.Page*s.PageSize, len(found))]}, nil
	})
	if err == nil {
		p.Items = v.describeQueues()
		p.ItemCount = len(p.Items)
	}
	return p, err
}

func (r *Reporter) findRecords(ctx context.Context, s Search) (found []ident.Queue, total int, err error) {
	var queues []placed
	var node *catalog.Member
	running := map[ident.Node]bool{}
	collect := func(c *catalog.Catalog) {
		for _, vhost := range c.Vhosts() {
			if s.Sees(vhost) {
				queues = append(queues, place(c, c.Parts(vhost.Queues()...))...)
			}
		}
		for _, member := range c.Members() {
			running[member.ID] = member.Health == catalog.Running && r.reaches(member)
		}
		node = c.MemberNamed(s.Node)
	}
	values := map[ident.Queue]float64{}
	if measures[s.Sort] == nil {
		err = r.Read(collect)
	} else {
		values, err = r.measure(ctx, s.Sort, collect)
	}
	type candidate struct {
		*catalog.Queue
		value float64
	}
	var candidates []candidate
	name := strings.ToLower(s.Name)
	for i, queue := range queues {
		if !queue.IsFirst() {
			continue
		}
		parts, value := queues[i:i+1], values[queue.ID]
		if total++; queue.Part != nil {
			parts = queues[i:][:len(queue.Part.All)]
		}
		hasCopy := func(part placed) bool { return node != nil && slices.Contains(part.Copies, node.ID) }
		if s.Node != "" && !slices.ContainsFunc(parts, hasCopy) || name != "" && !strings.Contains(strings.ToLower(queue.Name), name) {
			continue
		}
		for j := 0; j < len(parts) && s.Sort == "risk"; j++ {
			value = max(value, parts[j].risk(running))
		}
		candidates = append(candidates, candidate{queue.Queue, value})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.value != b.value {
			return cmp.Compare(b.value, a.value)
		} else if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return strings.Compare(a.Vhost, b.Vhost)
	})
	for _, each := range candidates {
		found = append(found, each.ID)
	}
	if s.Reverse {
		slices.Reverse(found)
	}
	return found, total, err
}

// measure sums a measure over the nodes, and lends the catalog as it asks them.
func (r *Reporter) measure(ctx context.Context, name string, read func(*catalog.Catalog)) (map[ident.Queue]float64, error) {
	v, err := r.Look(ctx, Question{Measure: name}, read)
	if err != nil {
		return nil, err
	}
	values := map[ident.Queue]float64{}
	for _, share := range v.Shares {
		for i := range min(len(share.Ranking.Queues), len(share.Ranking.Values)) {
			values[share.Ranking.Queues[i]] += share.Ranking.Values[i]
		}
	}
	return values, nil
}
