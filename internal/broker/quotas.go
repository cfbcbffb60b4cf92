package broker

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// placePatience is how long a client waits for the other nodes to agree on its place.
	placePatience = 5 * time.Second
	// refusalPause keeps clients that try again and again from having every node write to its log for each try.
	refusalPause = 100 * time.Millisecond
)

// Why a client gets no place.
var (
	errReached   = errors.New("is reached")
	errUnchecked = errors.New("cannot be checked, since other nodes do not answer")
)

// quotas keep the limits on connections and channels across all nodes. A node fills its own share of a
// limit's places at once, and asks the catalog for more when that is used up. So no node can pass a limit, whatever it fails to hear.
type quotas struct {
	broker *Broker
	// boot outlasts the broker's own, so that a node that is shutting down still gives its places back.
	boot ident.Boot
	// used counts the open connections and channels, with a limit or without. Shards change it under the mutex.
	// The rest is for the main loop, where the answers to await come too.
	mutex sync.Mutex
	used  map[catalog.Quota]int
	// requests are those under way.
	requests map[catalog.Quota]*request
}

// A request is a node's effort to get places for its applicants, or to give some back.
type request struct {
	applicants []*applicant
	// While the catalog or the other nodes have yet to answer, the node may use no more places than it told them.
	sent        bool
	told        int
	pausedUntil time.Time
	timer       *loop.Timer
}

type applicant struct {
	waits    func() bool
	done     func(error)
	deadline time.Time
	// asked means that the other nodes were asked for their unused places after it came, so it may be refused.
	asked bool
}

// begin forgets the commands of the last boot, which are never answered.
func (q *quotas) begin(boot ident.Boot) {
	q.boot = boot
	for _, r := range q.requests {
		r.timer.Stop()
	}
	clear(q.requests)
	for _, allotment := range q.broker.Catalog.Allotments() {
		q.review(allotment.Quota)
	}
}

func (q *quotas) update(changes *catalog.Changes) {
	for _, quota := range changes.Quotas {
		q.review(quota)
	}
	if changes.Access || len(changes.Members) > 0 {
		for _, quota := range slices.SortedFunc(maps.Keys(q.requests), catalog.Quota.Compare) {
			q.review(quota)
		}
	}
}

// take takes a place if one is at hand and nobody waits for it.
func (q *quotas) take(quota catalog.Quota) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if r := q.requests[quota]; r != nil && len(r.applicants) > 0 || q.used[quota] >= q.ceiling(quota) {
		return false
	}
	q.used[quota]++
	return true
}

// await calls done once a place has been taken, or with the reason why not. It never calls if waits has turned false.
func (q *quotas) await(from *loop.Loop, quota catalog.Quota, waits func() bool, done func(error)) {
	from.OnMain(func() {
		r := q.request(quota)
		r.applicants = append(r.applicants, &applicant{waits: waits, done: done, deadline: q.broker.main.Now().Add(placePatience)})
		r.timer.Reset(0)
	})
}

func (q *quotas) release(from *loop.Loop, quota catalog.Quota) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.used[quota]--; q.used[quota] == 0 {
		delete(q.used, quota)
	}
	if r := q.requests[quota]; r != nil {
		from.OnMain(func() { r.timer.Reset(0) })
	}
}

func (q *quotas) request(quota catalog.Quota) *request {
	if q.requests[quota] == nil {
		q.requests[quota] = &request{timer: q.broker.main.NewTimer(func() { q.review(quota) })}
	}
	return q.requests[quota]
}

// alone reports whether no other node can have clients. One that starts must hear from this one before it lets any in.
func (q *quotas) alone() bool {
	b := q.broker
	return !slices.ContainsFunc(b.Catalog.Members(), func(m *catalog.Member) bool { return m.ID != b.Node && m.Health.Alive() })
}

// ceiling is how many places this node may use without asking.
func (q *quotas) ceiling(quota catalog.Quota) int {
	b := q.broker
	limit, bounded := b.Catalog.Bound(quota)
	if !bounded {
		return math.MaxInt
	}
	shares, allotted := b.Catalog.Shares(quota)
	own := 0
	if !allotted && q.alone() {
		own = limit
	}
	for _, share := range shares {
		if share.Node == b.Node {
			own = share.Places
		} else if limit -= share.Places; share.Unknown { // the shares add up to more than a limit that has been lowered
			limit = 0
		}
	}
	if r := q.requests[quota]; r != nil && r.sent {
		own = min(own, r.told)
	}
	return min(own, limit)
}

// admit lets applicants in, in their order, for as long as there is room.
func (q *quotas) admit(quota catalog.Quota, r *request, ceiling int) {
	for len(r.applicants) > 0 && q.used[quota] < ceiling {
		first := r.applicants[0]
		if r.applicants = r.applicants[1:]; first.waits() {
			q.used[quota]++
			first.done(nil)
		}
	}
}

// refuse turns the first applicants away, for as long as a condition holds.
func (r *request) refuse(why error, due func(*applicant) bool) (refused bool) {
	for ; len(r.applicants) > 0 && due(r.applicants[0]); refused = true {
		first := r.applicants[0]
		if r.applicants = r.applicants[1:]; first.waits() {
			first.done(why)
		}
	}
	return refused
}

func (r *request) ask() {
	for _, a := range r.applicants {
		a.asked = true
	}
}

// review takes a quota's next step.
func (q *quotas) review(quota catalog.Quota) {
	b := q.broker
	if !b.Catalog.Lives(b.Node, q.boot) {
		return
	}
	r, now := q.request(quota), b.main.Now()
	q.admit(quota, r, q.ceiling(quota))
	r.refuse(errUnchecked, func(a *applicant) bool { return !now.Before(a.deadline) })
	paused := now.Before(r.pausedUntil)
	if !r.sent {
		q.negotiate(quota, r, paused)
	}
	switch {
	case paused:
		r.timer.Reset(r.pausedUntil.Sub(now))
	case len(r.applicants) > 0:
		r.timer.Reset(r.applicants[0].deadline.Sub(now))
	case !r.sent:
		r.timer.Stop()
		delete(q.requests, quota)
	}
}

func (q *quotas) negotiate(quota catalog.Quota, r *request, paused bool) {
	b := q.broker
	shares, allotted := b.Catalog.Shares(quota)
	var own catalog.Share
	if i := slices.IndexFunc(shares, func(s catalog.Share) bool { return s.Node == b.Node }); i >= 0 {
		own = shares[i]
	}
	// A suspect is not worth the wait. Its places stay taken until it is back, or lost.
	answering := slices.ContainsFunc(shares, func(s catalog.Share) bool {
		return s.Node != b.Node && s.Asked != 0 && s.Asked <= own.Short && b.Catalog.Member(s.Node).Health == catalog.Running
	})
	if limit, _ := b.Catalog.Bound(quota); limit == 0 || !allotted && q.alone() { // nobody has places to give
		r.refuse(errReached, func(*applicant) bool { return true })
	}
	reserve := catalog.Reserve{Quota: quota, Used: q.used[quota], Wanted: len(r.applicants), Last: own.Short != 0 && !answering}
	if paused {
		reserve.Wanted = 0
	}
	switch {
	case !allotted && b.Catalog.Spoken() < 2:
		if reserve.Wanted > 0 {
			q.survey(quota, r)
		}
	case reserve.Last, own.Asked != 0, allotted && reserve.Used > own.Places, own.Short == 0 && reserve.Wanted > 0:
		if own.Short == 0 && !paused {
			r.ask()
		}
		r.sent, r.told = true, reserve.Used
		b.Consensus.Insist(reserve.Command(), func(catalog.Outcome) {
			if r.sent = false; reserve.Last {
				q.conclude(quota, r, q.ceiling(quota))
			}
			q.review(quota)
		})
	}
}

// conclude refuses the applicants for whom all nodes have had no place.
func (q *quotas) conclude(quota catalog.Quota, r *request, ceiling int) {
	q.admit(quota, r, ceiling)
	why := errReached
	if shares, _ := q.broker.Catalog.Shares(quota); slices.ContainsFunc(shares, func(s catalog.Share) bool { return s.Unknown }) {
		why = errUnchecked
	}
	if r.refuse(why, func(a *applicant) bool { return a.asked }) {
		r.pausedUntil = q.broker.main.Now().Add(refusalPause)
	}
}

// survey counts on every node instead, while some are too old to keep to a share. Nodes that ask at the same time may then pass the limit together.
func (q *quotas) survey(quota catalog.Quota, r *request) {
	b := q.broker
	r.ask()
	r.sent, r.told = true, q.used[quota]
	b.Elsewhere(catalog.Access{User: quota.User, Vhost: quota.Vhost}, func(others Usage) {
		b.main.Later(func() {
			r.sent = false
			if limit, bounded := b.Catalog.Bound(quota); bounded && b.Catalog.Spoken() < 2 {
				q.conclude(quota, r, limit-others.of(quota))
			}
			q.review(quota)
		})
	})
}

// Usage is what counts towards the limits of one user and one vhost.
type Usage struct {
	UserConnections  int `json:"user_connections"`
	UserChannels     int `json:"user_channels"`
	VhostConnections int `json:"vhost_connections"`
}

// Plus adds another node's usage.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.UserConnections + other.UserConnections, u.UserChannels + other.UserChannels, u.VhostConnections + other.VhostConnections}
}

func (u Usage) of(quota catalog.Quota) int {
	switch {
	case quota.User == "":
		return u.VhostConnections
	case quota.Limit == catalog.MaxChannels:
		return u.UserChannels
	default:
		return u.UserConnections
	}
}

// Usage counts this node's connections and channels.
func (b *Broker) Usage(of catalog.Access) Usage {
	used := b.quotas.used
	return Usage{used[userConnections(of.User)], used[userChannels(of.User)], used[vhostConnections(of.Vhost)]}
}

func userConnections(user string) catalog.Quota {
	return catalog.Quota{User: user, Limit: catalog.MaxConnections}
}

func userChannels(user string) catalog.Quota {
	return catalog.Quota{User: user, Limit: catalog.MaxChannels}
}

func vhostConnections(vhost string) catalog.Quota {
	return catalog.Quota{Vhost: vhost, Limit: catalog.MaxConnections}
}
