package host

import (
	"slices"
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
	host        *Host
	node        ident.Node
	boot        ident.Boot
	link        peer.Link
	attachments map[ident.Queue]*attachment
	// early requests to attach wait for this node's catalog to catch up, or for the epoch to open.
	early map[ident.Queue]*rpc.Request
	grace *loop.Timer
	// seen is the catalog index as of which the courier has made its claims on this link.
	seen catalog.Index
	// bulk is what is used of the link's credit for bulky messages. Waiting owners have found none left.
	bulk    int
	waiting []*owner
}

func (s *session) hasRoom(o *owner) bool {
	if s.bulk >= rpc.BulkCredit && !slices.Contains(o.delivery.awaitsRoom, s) {
		o.delivery.awaitsRoom, s.waiting = append(o.delivery.awaitsRoom, s), append(s.waiting, o)
	}
	return s.bulk < rpc.BulkCredit
}

// makeRoom serves the waiting owners in turn, until the credit is used up again.
func (s *session) makeRoom(bytes int) {
	for s.bulk -= bytes; len(s.waiting) > 0 && s.bulk < rpc.BulkCredit; {
		o := s.waiting[0]
		s.waiting[0], s.waiting = nil, s.waiting[1:]
		o.delivery.awaitsRoom = slices.DeleteFunc(o.delivery.awaitsRoom, func(other *session) bool { return other == s })
		o.work()
	}
}

// Couriers is the handler of the links that couriers dial.
func (h *Host) Couriers() peer.LocalHandler { return couriers{h} }

type couriers struct{ *Host }

func (h couriers) Opened(node ident.Node, link peer.Link) {
	s := h.sessions[node]
	if s == nil {
		s = &session{host: h.Host, node: node, attachments: map[ident.Queue]*attachment{}, early: map[ident.Queue]*rpc.Request{}}
		s.grace = h.loop.NewTimer(s.releaseDetached)
		h.sessions[node] = s
	}
	s.link = link
}

func (h couriers) Closed(node ident.Node) {
	s := h.sessions[node]
	s.link = nil
	s.detach()
	s.makeRoom(s.bulk)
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
		s.makeRoom(int(request.Number))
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

func (h *Host) attachEarly(id ident.Queue) {
	for _, node := range keys(h.sessions) {
		if s := h.sessions[node]; s.early[id] != nil && s.attach(s.early[id]) {
			delete(s.early, id)
		}
	}
}

func (h *Host) reviewSessions() {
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
