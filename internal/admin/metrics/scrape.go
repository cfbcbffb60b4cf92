package metrics

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A scrape is what one request asks for, and the node at that moment.
type scrape struct {
	endpoint     endpoint
	families     []family
	vhosts       []string
	certificates map[string]func() time.Time

	*report.Share
	report.Standing
	cluster, clusterID string
	// queues are those of the whole cluster, in the vhosts asked for.
	queues []queue
}

// A queue has one part unless it is partitioned.
type queue struct {
	*catalog.Queue
	parts []part
}

// A part is a record, and what the rest of the catalog says about it.
type part struct {
	*catalog.Queue
	down bool
	// The numbers of copies are 0 unless it is replicated.
	wanted, minimum, inSync int
}

func (q queue) has(matches func(part) bool) bool { return slices.ContainsFunc(q.parts, matches) }

// read takes one iteration of the node's loop. The series are made outside it.
func (s *scrape) read(reporter *report.Reporter) (err error) {
	each := s.endpoint != aggregated
	question := report.Question{Node: true, Totals: !each, Queues: each, Vhosts: each, Exchanges: each, Lags: true}
	if len(s.vhosts) == 1 {
		question.Vhost = s.vhosts[0]
	}
	s.Share, err = reporter.Own(question, func(c *catalog.Catalog) {
		s.Standing, s.cluster = reporter.Standing(), c.ClusterName()
		if id := c.Parameter(catalog.ClusterIDParameter); id != nil {
			_ = json.Unmarshal(id.Value, &s.clusterID) // an id that is no string is left out
		}
		for _, vhost := range c.Vhosts() {
			if s.covers(vhost.Name) {
				for _, record := range vhost.Queues() {
					s.queues = append(s.queues, queue{record, definitions.Each(c.Parts(record), func(each *catalog.Queue) part { return judge(c, each) })})
				}
			}
		}
	})
	if err == nil && s.Member == nil {
		return report.ErrUnavailable
	}
	return err
}

func (s *scrape) covers(vhost string) bool {
	return len(s.vhosts) == 0 || slices.Contains(s.vhosts, vhost)
}

// judge counts a silent node as absent: the catalog keeps its queues for it, but no client can use them.
func judge(c *catalog.Catalog, record *catalog.Queue) part {
	runs := func(node ident.Node) bool {
		member := c.Member(node)
		return member != nil && member.Health == catalog.Running
	}
	q := part{Queue: record, down: c.Down(record) || !runs(record.Owner)}
	if record.Replicated() {
		q.wanted, q.minimum = c.WantedCopies(record), c.MinCopies(record)
		for _, node := range record.InSync {
			if runs(node) {
				q.inSync++
			}
		}
	}
	return q
}

// Describe says nothing, which makes this an unchecked collector: its series depend on the request.
func (*scrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *scrape) Collect(out chan<- prometheus.Metric) {
	p := &page{scrape: s, out: out}
	p.identity()
	if p.renamed = s.endpoint == detailed; !p.renamed {
		p.objects()
		p.traffic()
		p.alarms()
		p.membership()
		p.replication()
		p.expiries()
	}
	for _, f := range s.families {
		f.write(p)
	}
}
