package host

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// grace is how long a node has to claim its messages and consumers again.
const grace = 2 * time.Second

// A session is what one node's courier has with this host. It outlasts a link, but not a boot.
type session struct {
	host        *shard
	node        ident.Node
	boot        ident.Boot
	link        peer.Link
	attachments map[ident.Queue]*attachment
	// early requests to attach wait for this node's catalog to catch up, or for the epoch to open.
	early map[ident.Queue]*rpc.Request
	grace *loop.Timer
	// seen is the catalog index as of which the courier has made its claims on this link.
	seen catalog.Index
	bulk *bulkCredit
}

type couriers struct{ *shard }

func (h couriers) Opened(node ident.Node, link peer.Link) {
	s := h.sessions[node]
	if s == nil {
		s = &session{host: h.shard, node: node, bulk: &h.loadsOf(node).bulk, attachments: map[ident.Queue]*attachment{}, early: map[ident.Queue]*rpc.Request{}}
		s.grace = h.loop.NewTimer(s.releaseDetached)
		h.sessions[node] = s
	}
	s.link = link
}

func (h couriers) Closed(node ident.Node) {
	s := h.sessions[node]
	s.link = nil
	s.dropReads()
	s.detach()
	s.bulk.giveBack(h.loop, math.MaxInt)
	s.grace.Reset(grace)
}

func (h couriers) Received(node ident.Node, frame []byte) error {
	return h.ReceivedParts(node, frame, nil)
}

func (h couriers) ReceivedParts(node ident.Node, head, tail []byte) error {
	s, request := h.sessions[node], &h.request
	defer func() { request.Messages = nil }() // or the scratch would keep a large frame alive
	if err := request.Read(head); err != nil {
		return err
	}
	if tail != nil {
		request.Messages = tail
	}
	switch request.Kind {
	case rpc.Hello:
		if boot := ident.Boot(request.Number); boot != s.boot {
			s.end()
			s.boot = boot
		}
	case rpc.Seen:
		s.seen = catalog.Index(request.Number)
		for _, o := range h.watched {
			o.flush.Schedule()
		}
	case rpc.Room:
		s.bulk.giveBack(h.loop, int(request.Number))
	case rpc.Read:
		s.read(request)
	case rpc.Forward:
		return s.forward(request)
	case rpc.Hold:
		return h.spools.Take(node, request, s.reply)
	case rpc.Attach:
		if a := s.attachments[request.Queue]; a != nil {
			a.detach()
		}
		if delete(s.early, request.Queue); !s.attach(request) {
			early := *request
			s.early[request.Queue], *request = &early, rpc.Request{}
		}
	default:
		if a := s.attachments[request.Queue]; a != nil && a.attached {
			return a.handle(request)
		}
	}
	return nil
}

// attach reports false if the request is from the future.
func (s *session) attach(request *rpc.Request) bool {
	h := s.host
	record := h.Catalog.Queue(request.Queue)
	switch {
	case record == nil:
		return h.Catalog.Issued(request.Queue)
	case record.Epoch > request.Epoch:
		return true
	case record.Epoch < request.Epoch || !h.leads(record) || !h.Catalog.Lives(s.node, s.boot):
		return false
	}
	o := h.lead(record)
	if o != nil && o.queue != nil {
		o.attach(s, request)
	}
	return o == nil || o.queue != nil
}

func (h *shard) attachEarly(id ident.Queue) {
	for _, node := range keys(h.sessions) {
		if s := h.sessions[node]; s.early[id] != nil && s.attach(s.early[id]) {
			delete(s.early, id)
		}
	}
}

func (h *shard) hasEarlyRequests() bool {
	for _, s := range h.sessions {
		if len(s.early) > 0 {
			return true
		}
	}
	return false
}

func (h *shard) reviewSessions() {
	for _, node := range keys(h.sessions) {
		s := h.sessions[node]
		if len(s.attachments) > 0 && !h.Catalog.Lives(node, s.boot) {
			s.end()
		}
		for _, id := range keys(s.early) {
			if s.attach(s.early[id]) {
				delete(s.early, id)
			}
		}
	}
}

func (s *session) detach() {
	clear(s.early)
	s.seen = 0
	for _, id := range keys(s.attachments) {
		s.attachments[id].detach()
	}
}

func (s *session) releaseDetached() {
	for _, id := range keys(s.attachments) {
		if a := s.attachments[id]; !a.attached {
			a.owner.release(a)
		}
	}
}

func (s *session) end() {
	s.detach()
	s.releaseDetached()
}
