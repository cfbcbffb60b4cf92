// Package report gathers the counts that only each node knows, and turns them
// and the catalog into the documents of the HTTP API.
package report

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/courier"
	"github.com/warrenmq/warren/internal/gateway"
	"github.com/warrenmq/warren/internal/host"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/peer"
	"github.com/warrenmq/warren/internal/store"
	"github.com/warrenmq/warren/internal/version"
)

// answerTimeout is how long a silent node holds up a document.
const answerTimeout = 1500 * time.Millisecond

// Options configure a Reporter.
type Options struct {
	Node          ident.Node
	ClusterName   string
	DiskFreeLimit int64
	Catalog       *catalog.Catalog
	Consensus     *consensus.Consensus
	Host          *host.Host
	Courier       *courier.Courier
	Gateway       *gateway.Gateway
}

// Reporter belongs to a loop. The methods that return documents take their own turns.
type Reporter struct {
	options    Options
	loop       *loop.Real
	started    time.Time
	listeners  []management.Listener
	out, in    map[ident.Node]peer.Link
	surveys    map[uint64]*survey
	lastNumber uint64
}

// question asks a node for its report, with the depth of one queue, of all, or of none.
type question struct {
	Number    uint64      `json:"number"`
	AllQueues bool        `json:"all_queues,omitempty"`
	Queue     ident.Queue `json:"queue,omitempty"`
}

type report struct {
	Number        uint64                 `json:"number"`
	Version       string                 `json:"version"`
	Pid           int                    `json:"pid"`
	Uptime        time.Duration          `json:"uptime"`
	Listeners     []management.Listener  `json:"listeners"`
	Counts        gateway.Counts         `json:"counts"`
	DiskFree      int64                  `json:"disk_free"`
	DiskFreeLimit int64                  `json:"disk_free_limit"`
	DiskAlarm     bool                   `json:"disk_alarm"`
	Depths        []host.Depth           `json:"depths"`
	Failures      map[ident.Queue]uint64 `json:"failures"`
	// Stored is the node's copy of the one queue that was asked about.
	Stored *host.Stored `json:"stored,omitempty"`
}

// A survey is one question to all nodes.
type survey struct {
	awaited []ident.Node
	reports map[ident.Node]*report
	timer   *loop.Timer
	finish  func()
}

// New makes a Reporter.
func New(l *loop.Real, options Options) *Reporter {
	return &Reporter{
		options: options, loop: l, started: l.Now(),
		out: map[ident.Node]peer.Link{}, in: map[ident.Node]peer.Link{}, surveys: map[uint64]*survey{},
	}
}

// AddListener records an open port.
func (r *Reporter) AddListener(protocol string, address net.Addr) {
	bound := address.(*net.TCPAddr)
	r.listeners = append(r.listeners, management.Listener{Protocol: protocol, IPAddress: bound.IP.String(), Port: bound.Port})
}

func (r *Reporter) own(q question) *report {
	o := &r.options
	own := &report{
		Number: q.Number, Version: version.Warren, Pid: os.Getpid(), Uptime: r.loop.Now().Sub(r.started),
		Listeners: slices.Clone(r.listeners), Counts: o.Gateway.Counts(), Failures: maps.Clone(o.Courier.Failures()),
		DiskFree: o.Host.Store.DiskFree(), DiskFreeLimit: o.DiskFreeLimit, DiskAlarm: o.Host.Store.Pressure() == store.DiskLow,
	}
	for _, record := range r.queues(q) {
		if depth, led := o.Host.Depth(record); led {
			own.Depths = append(own.Depths, depth)
		}
	}
	if stored, found := o.Host.Stored(q.Queue); found {
		own.Stored = &stored
	}
	return own
}

func (r *Reporter) queues(q question) []*catalog.Queue {
	if q.AllQueues {
		return slices.DeleteFunc(r.options.Catalog.Queues(), func(record *catalog.Queue) bool { return strings.HasPrefix(record.Name, catalog.ReplyPrefix) })
	}
	if record := r.options.Catalog.Queue(q.Queue); record != nil {
		return []*catalog.Queue{record}
	}
	return nil
}

// ask calls done with the reports of the nodes that answer in time.
func (r *Reporter) ask(q question, done func(map[ident.Node]*report)) {
	r.lastNumber++
	q.Number = r.lastNumber
	s := &survey{reports: map[ident.Node]*report{r.options.Node: r.own(q)}}
	s.finish = func() {
		s.timer.Stop()
		delete(r.surveys, q.Number)
		done(s.reports)
	}
	for _, member := range r.options.Catalog.Members() {
		if link := r.out[member.ID]; link != nil && member.Health == catalog.Running {
			s.awaited = append(s.awaited, member.ID)
			send(link, &q)
		}
	}
	if len(s.awaited) == 0 {
		s.finish()
		return
	}
	r.surveys[q.Number], s.timer = s, r.loop.After(answerTimeout, s.finish)
}

func (s *survey) strike(node ident.Node) {
	if s.awaited = slices.DeleteFunc(s.awaited, func(other ident.Node) bool { return other == node }); len(s.awaited) == 0 {
		s.finish()
	}
}

func send[T question | report](link peer.Link, value *T) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types hold nothing that JSON cannot
	}
	link.Send(data, nil)
}

// Outbound is the handler of the links on which this node asks.
func (r *Reporter) Outbound() peer.Handler { return outbound{r} }

// Inbound is the handler of the links on which this node answers.
func (r *Reporter) Inbound() peer.Handler { return inbound{r} }

type outbound struct{ *Reporter }

func (r outbound) Opened(node ident.Node, link peer.Link) { r.out[node] = link }

func (r outbound) Closed(node ident.Node) {
	delete(r.out, node)
	for _, s := range r.surveys {
		s.strike(node)
	}
}

func (r outbound) Received(node ident.Node, frame []byte) error {
	answer := &report{}
	err := json.Unmarshal(frame, answer)
	if s := r.surveys[answer.Number]; s != nil && err == nil {
		s.reports[node] = answer
		s.strike(node)
	}
	return err
}

type inbound struct{ *Reporter }

func (r inbound) Opened(node ident.Node, link peer.Link) { r.in[node] = link }
func (r inbound) Closed(node ident.Node)                 { delete(r.in, node) }

func (r inbound) Received(node ident.Node, frame []byte) error {
	var q question
	err := json.Unmarshal(frame, &q)
	if err == nil {
		send(r.in[node], r.own(q))
	}
	return err
}
