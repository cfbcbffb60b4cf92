package report

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// An iteration gathers for gatherSlice, and the next begins after gatherPause, so that long lists hold up no client.
	gatherSlice, gatherPause      = 5 * time.Millisecond, 200 * time.Microsecond
	queuesPerStep, clientsPerStep = 256, 16
)

// A gathering is a Share in the making. What comes or goes meanwhile may be in it or not.
type gathering struct {
	share *Share
	steps []func()
	// These are joined outside the loop, since one list would be copied each time that it grew.
	channels  [][]*schema.Channel
	consumers [][]Consumer
}

func (g *gathering) add(step func()) { g.steps = append(g.steps, step) }

// advance belongs on the loop, and reports whether the share is whole.
func (g *gathering) advance() bool {
	for began := time.Now(); len(g.steps) > 0 && time.Since(began) < gatherSlice; g.steps = g.steps[1:] {
		g.steps[0]()
	}
	return len(g.steps) == 0
}

// complete joins the lists and adds what takes system calls, outside the loop.
func (g *gathering) complete() *Share {
	s := g.share
	s.Channels, s.Consumers = slices.Concat(g.channels...), slices.Concat(g.consumers...)
	if s.Process != nil {
		var limit syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // what cannot be known is given as 0
		files, _ := os.ReadDir("/dev/fd")
		s.Process.Files, s.Process.FileLimit = len(files), int64(limit.Cur)
	}
	return s
}

// finish takes as many iterations as a gathering needs, and completes its share.
func (r *Reporter) finish(g *gathering) (*Share, error) {
	for len(g.steps) > 0 {
		if time.Sleep(gatherPause); !r.loop.Do(func() { g.advance() }) {
			return nil, ErrUnavailable
		}
	}
	return g.complete(), nil
}

// finishThen is finish on the loop.
func (r *Reporter) finishThen(g *gathering, done func()) {
	if len(g.steps) == 0 {
		done()
		return
	}
	r.loop.After(gatherSlice+gatherPause, func() { // a timer counts from the start of its iteration
		g.advance()
		r.finishThen(g, done)
	})
}

// gather does as much as fits in this iteration, which for most questions is all.
func (r *Reporter) gather(q Question) *gathering {
	s := &Share{}
	g := &gathering{share: s}
	if q.Node {
		r.gatherNode(s)
	}
	if q.Vhosts {
		s.Vhosts = r.options.Broker.Vhosts(q.Exchanges)
	}
	if q.Usage != nil {
		s.Usage = r.options.Broker.Usage(*q.Usage)
	}
	if q.Queues || q.Totals {
		s.Held = map[ident.Queue]holding.Held{}
		s.Traffic, s.Totals = map[ident.Queue]QueueTraffic{}, map[string]schema.QueueTotals{}
		if stored, found := r.options.Host.Stored(q.Queue); found {
			s.Stored = &stored
		}
		r.visitQueues(g, r.queues(q), func(record *catalog.Queue) { r.gatherQueue(s, &q, record) })
	}
	if by := measures[q.Measure]; by != nil {
		r.visitQueues(g, slices.Collect(r.options.Catalog.AllQueues()), func(record *catalog.Queue) { r.rank(&s.Ranking, by, record) })
	}
	if q.Lags {
		r.gatherLags(g)
	}
	if record := r.options.Catalog.Queue(q.Tracking); record != nil {
		if offsets, writers, led := r.options.Host.Tracking(record); led {
			s.Tracking = &schema.Tracking{Offsets: offsets, Writers: writers}
		}
	}
	if q.Connections || q.Channels || q.Consumers || q.Publishers || q.Reason != "" {
		r.gatherClients(g, &q)
	}
	g.advance()
	return g
}

// visitQueues adds the steps that visit some queues, each as it is by then.
func (r *Reporter) visitQueues(g *gathering, all []*catalog.Queue, visit func(*catalog.Queue)) {
	for records := range slices.Chunk(all, queuesPerStep) {
		g.add(func() {
			for _, record := range records {
				if current := r.options.Catalog.Queue(record.ID); current != nil {
					visit(current)
				}
			}
		})
	}
}

func (r *Reporter) gatherQueue(s *Share, q *Question, record *catalog.Queue) {
	o := &r.options
	if traffic := o.Courier.Traffic(record.ID); traffic != nil && q.Queues {
		s.Traffic[record.ID] = QueueTraffic{traffic.Read(r.loop.Now()), traffic.QuietFrom()}
	}
	if held, holds := o.Holder.Held(record.ID); holds && q.Queues {
		s.Held[record.ID] = held
	}
	depth, led := o.Host.Depth(record)
	if led && q.Queues {
		s.Depths = append(s.Depths, depth)
	}
	if totals := s.Totals[record.Vhost]; led && q.Totals {
		totals.Add(depth.Ready, depth.Unacknowledged)
		totals.AddRates(depth.ReadyRate, depth.UnacknowledgedRate)
		s.Totals[record.Vhost] = totals
	}
}

func (r *Reporter) gatherClients(g *gathering, q *Question) {
	s, clients := g.share, slices.DeleteFunc(slices.Collect(r.options.Broker.Clients), q.Filter.excludes)
	obey := r.options.Obey(q.Order, clients)
	for _, client := range clients {
		g.add(func() {
			if !client.IsOpen() {
				return
			}
			d := description{client: client, catalog: r.options.Catalog, node: r.options.Catalog.Name(r.options.Node), peer: client.Peer()}
			if q.Connections {
				s.Connections = append(s.Connections, d.connection())
			}
			if q.Channels {
				g.channels = append(g.channels, d.channels())
			}
			if q.Consumers {
				g.consumers = append(g.consumers, d.consumers(q.Queue))
			}
			if q.Sessions {
				s.Sessions = append(s.Sessions, d.sessions()...)
			}
			if q.Publishers {
				s.Publishers = append(s.Publishers, d.publishers()...)
			}
			obey(client)
		})
	}
}
