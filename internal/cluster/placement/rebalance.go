package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// Queue is where a queue lives, and what it weighs. Rate is in messages a second.
type Queue struct {
	Owner       ident.Node
	Copies      []ident.Node
	Bytes, Rate float64
	// Fixed queues count, and stay where they are.
	Fixed bool
	// PartsOwned is nil unless this is a part of a partitioned queue. Its parts share it, and it counts those that each node owns.
	PartsOwned map[ident.Node]int
}

// The measures of a node's load. Traffic is that of the queues which it owns.
const (
	copyCount = iota
	ownerCount
	bytes
	traffic
	measures
)

type load [measures]float64

// A strictness says how uneven bytes and traffic may be, and how much a step must gain for what it shifts.
type strictness struct {
	share, leastBytes, leastTraffic float64
	price                           float64
}

// A rebalance begins only if coarse asks for one, and then goes on to fine. So
// loads that waver do not give a second run anything to do.
var (
	fine   = strictness{share: 0.05, leastBytes: 1 << 20, leastTraffic: 50, price: 0.04}
	coarse = strictness{share: 0.15, leastBytes: 4 << 20, leastTraffic: 200, price: 0.3}
)

// samples is about how many of a node's queues one step looks at, from each of its lists.
const samples = 24

type site struct {
	*Candidate
	load load
	// The queues that have a copy here and may move, in rising order.
	byBytes, byRate []*Queue
	// changed is when the site last did, and barren, by index, when a search from here to another last found nothing.
	index, changed int
	barren         []int
}

type balancer struct {
	sites  []*site
	byNode map[ident.Node]*site
	zones  map[ident.Node]string
	mean   load
	// orders has the sites by each measure, and clock counts their changes.
	orders [measures][]*site
	clock  int
	strictness
}

// Rebalance changes the queues' Owner and Copies, so that copies go to different zones, and the candidates that are
// not shunned get even loads. Each step is the one that gains the most evenness for each byte that it moves.
func Rebalance(candidates []Candidate, queues []*Queue) {
	b := newBalancer(candidates, queues)
	if len(b.sites) < 2 {
		return
	}
	b.spreadZones(queues)
	b.spreadParts(queues)
	if b.demand(coarse); b.best().queue == nil {
		return
	}
	// Fine can get stuck between even counts and even bytes. Coarse then evens the counts, and so frees it.
	const rounds = 3
	for range rounds {
		if b.improve(fine); b.improve(coarse) == 0 {
			return
		}
	}
}

// improve takes the steps that a strictness asks for, and returns their number.
func (b *balancer) improve(s strictness) (steps int) {
	for b.demand(s); steps < 4*(b.total()+1); steps++ {
		next := b.best()
		if next.queue == nil {
			break
		}
		b.take(next)
	}
	return steps
}

func (b *balancer) demand(s strictness) {
	b.strictness = s
	for _, at := range b.sites {
		b.touch(at)
	}
}

// touch has a site searched again. It may be nil.
func (b *balancer) touch(s *site) {
	if b.clock++; s != nil {
		s.changed = b.clock
	}
}

func (b *balancer) total() int { return int(b.mean[copyCount] * float64(len(b.sites))) }

func newBalancer(candidates []Candidate, queues []*Queue) *balancer {
	b := &balancer{byNode: map[ident.Node]*site{}, zones: map[ident.Node]string{}}
	for i, c := range candidates {
		if b.zones[c.Node] = c.Zone; !c.Shunned {
			b.byNode[c.Node] = &site{Candidate: &candidates[i], index: len(b.sites), barren: make([]int, len(candidates))}
			b.sites = append(b.sites, b.byNode[c.Node])
		}
	}
	for _, q := range queues {
		for _, node := range q.Copies {
			if s := b.byNode[node]; s != nil {
				if s.load = s.load.plus(q.weight(true, q.Owner == node), 1); !q.Fixed {
					s.byBytes = append(s.byBytes, q)
				}
			}
		}
	}
	for _, s := range b.sites {
		s.byRate = slices.Clone(s.byBytes)
		slices.SortStableFunc(s.byBytes, compareBytes)
		slices.SortStableFunc(s.byRate, compareRates)
		b.mean = b.mean.plus(s.load, 1)
	}
	for m := range b.mean {
		b.mean[m] /= float64(len(b.sites))
		b.orders[m] = slices.Clone(b.sites)
	}
	return b
}

func compareBytes(a, b *Queue) int { return cmp.Compare(a.Bytes, b.Bytes) }
func compareRates(a, b *Queue) int { return cmp.Compare(a.Rate, b.Rate) }

// weight is what a copy of the queue, its ownership, or both add to a node.
func (q *Queue) weight(copied, owned bool) (l load) {
	if copied {
		l[copyCount], l[bytes] = 1, q.Bytes
	}
	if owned {
		l[ownerCount], l[traffic] = 1, q.Rate
	}
	return l
}

func (l load) plus(other load, times float64) load {
	for m := range l {
		l[m] += times * other[m]
	}
	return l
}

func (b *balancer) scale(measure int) float64 {
	return max(b.mean[measure], load{1, 1, fine.leastBytes, fine.leastTraffic}[measure])
}

// unevenness squares how far a load lies outside what is even enough: first for its counts, then for the rest.
func (b *balancer) unevenness(l load) (counts, rest float64) {
	for m := copyCount; m <= ownerCount; m++ {
		excess := max(l[m]-math.Ceil(b.mean[m]), math.Floor(b.mean[m])-l[m], 0) / b.scale(m)
		counts += excess * excess
	}
	for m, least := range []float64{bytes: b.leastBytes, traffic: b.leastTraffic} {
		if excess := max(math.Abs(l[m]-b.mean[m])-max(b.share*b.mean[m], least), 0) / b.scale(m); m >= bytes {
			rest += excess * excess
		}
	}
	return counts, rest
}

// A step takes a copy from one node to another or, if that has one, only the ownership.
type step struct {
	queue    *Queue
	from, to *site
	score    float64
}

func (s step) weight() load {
	return s.queue.weight(!slices.Contains(s.queue.Copies, s.to.Node), s.queue.Owner == s.from.Node)
}

// rate scores a step. That is 0 or less for one that is not worth it.
func (b *balancer) rate(s step) float64 {
	shift, owned := s.weight(), s.queue.PartsOwned
	if b.crowdsZone(s) || owned != nil && shift[ownerCount] > 0 && owned[s.to.Node] >= owned[s.from.Node] {
		return 0
	}
	var counts, rest float64
	for sign, at := range [...]*site{s.from, s.to} {
		countsBefore, restBefore := b.unevenness(at.load)
		countsAfter, restAfter := b.unevenness(at.load.plus(shift, float64(2*sign-1)))
		counts, rest = counts+countsBefore-countsAfter, rest+restBefore-restAfter
	}
	const rounding = 1e-13
	moved := shift[bytes] / b.scale(bytes)
	if price := b.price * (moved + shift[traffic]/b.scale(traffic)); (counts <= rounding || rest < 0) && counts+rest <= price+rounding {
		return 0
	}
	// Even an empty copy takes some work to move.
	return (counts + rest) / (moved + (0.001+0.05*shift[copyCount])/b.scale(copyCount))
}

func (b *balancer) crowdsZone(s step) bool {
	return s.to.Zone != s.from.Zone && !slices.Contains(s.queue.Copies, s.to.Node) && b.inZone(s.queue, s.to.Zone) >= max(b.inZone(s.queue, s.from.Zone), 1)
}

func (b *balancer) inZone(q *Queue, zone string) (count int) {
	for _, node := range q.Copies {
		if b.zones[node] == zone && zone != "" {
			count++
		}
	}
	return count
}

// best looks between the nodes that are furthest apart, and goes inwards only while it finds nothing.
func (b *balancer) best() (best step) {
	for m, order := range b.orders {
		slices.SortStableFunc(order, func(x, y *site) int { return cmp.Compare(x.load[m], y.load[m]) })
	}
	last := len(b.sites) - 1
	for depth := 0; depth <= 2*last && best.queue == nil; depth++ {
		for _, order := range b.orders {
			for i := max(depth-last, 0); i <= min(depth, last); i++ {
				b.search(&best, order[last-i], order[depth-i])
			}
		}
	}
	return best
}

func (b *balancer) uneven(s *site) bool {
	counts, rest := b.unevenness(s.load)
	return counts+rest > 0
}

// search tries the queues at both ends of each list, and some between.
func (b *balancer) search(best *step, from, to *site) {
	if from == to || from.barren[to.index] >= max(from.changed, to.changed) {
		return
	}
	if from.barren[to.index] = b.clock; !b.uneven(from) && !b.uneven(to) {
		return
	}
	for _, list := range [][]*Queue{from.byBytes, from.byRate} {
		for i := 0; i < len(list); i += max(1, min(i, len(list)-1-i, len(list)/samples)) {
			next := step{queue: list[i], from: from, to: to}
			if next.score = b.rate(next); next.score > 0 {
				from.barren[to.index] = 0
			}
			if next.score > best.score {
				*best = next
			}
		}
	}
}

func (b *balancer) take(s step) {
	q, shift := s.queue, s.weight()
	b.touch(s.to)
	for _, node := range q.Copies {
		b.touch(b.byNode[node])
	}
	if s.from.load, s.to.load = s.from.load.plus(shift, -1), s.to.load.plus(shift, 1); shift[ownerCount] > 0 {
		if q.Owner = s.to.Node; q.PartsOwned != nil {
			q.PartsOwned[s.from.Node]--
			q.PartsOwned[s.to.Node]++
		}
	}
	if shift[copyCount] > 0 {
		q.Copies = slices.Clone(q.Copies)
		q.Copies[slices.Index(q.Copies, s.from.Node)] = s.to.Node
		transfer(q, &s.from.byBytes, &s.to.byBytes, compareBytes)
		transfer(q, &s.from.byRate, &s.to.byRate, compareRates)
	}
}

func transfer(q *Queue, from, to *[]*Queue, compare func(a, b *Queue) int) {
	at, _ := slices.BinarySearchFunc(*from, q, compare)
	at += slices.Index((*from)[at:], q)
	*from = slices.Delete(*from, at, at+1)
	at, _ = slices.BinarySearchFunc(*to, q, compare)
	*to = slices.Insert(*to, at, q)
}

// spreadZones moves each copy that shares a zone while another zone has fewer of its queue, to the emptiest node there.
func (b *balancer) spreadZones(queues []*Queue) {
	for _, q := range queues {
		for i := len(q.Copies) - 1; i >= 0 && !q.Fixed; i-- {
			next := step{queue: q, from: b.byNode[q.Copies[i]]}
			if next.from == nil || b.inZone(q, next.from.Zone) < 2 {
				continue
			}
			for _, to := range b.sites {
				if !slices.Contains(q.Copies, to.Node) && b.inZone(q, to.Zone)+1 < b.inZone(q, next.from.Zone) && (next.to == nil || to.load[copyCount] < next.to.load[copyCount]) {
					next.to = to
				}
			}
			if next.to != nil {
				b.take(next)
			}
		}
	}
}

// spreadParts takes each part from a node that owns two more of its queue than another does. It prefers a node that has a copy.
func (b *balancer) spreadParts(queues []*Queue) {
	for _, q := range queues {
		from, owned := b.byNode[q.Owner], q.PartsOwned
		if owned == nil || q.Fixed || from == nil {
			continue
		}
		var best step
		for _, to := range b.sites {
			if next := (step{queue: q, from: from, to: to}); owned[to.Node]+1 < owned[from.Node] && !b.crowdsZone(next) &&
				(best.to == nil || cmp.Or(owned[to.Node]-owned[best.to.Node], cmp.Compare(next.weight()[copyCount], best.weight()[copyCount])) < 0) {
				best = next
			}
		}
		if best.to != nil {
			b.take(best)
		}
	}
}
