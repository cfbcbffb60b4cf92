package broker

import (
	"slices"
	"strconv"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// maxAssembling bounds the unfinished messages of one client, if the budget allows as much. Some interleave those of all their sessions.
	maxAssembling = 512 << 20
	// firstRoom is the most that a header's word alone reserves for its body.
	firstRoom = 1536
	// A body's buffer grows by roomAhead times what has arrived if there is memory to spare, and so moves less often.
	roomAhead = 8
)

// Header is all of a message but its body. It is borrowed.
type Header struct {
	Exchange, Key []byte
	Mandatory     bool
	// Encoded are the properties as they are stored, and Properties the same once parsed.
	Encoded    []byte
	Properties message.Properties
	Size       uint64

	// These are for PublishSections.
	amqp10, settled, toQueue bool
}

// Begin starts a message, whose body then comes through Append. One without a body is published at once.
func (p *Publisher) Begin(h *Header) error {
	in, properties := &p.session.client.Input, &h.Properties
	if err := p.checkSize(h.Size); err != nil {
		return err
	}
	var envelope message.Envelope // a literal would be built aside, and copied
	envelope.Exchange, envelope.RoutingKey, envelope.AMQP10 = h.Exchange, h.Key, h.amqp10
	envelope.Properties, envelope.Persistent = h.Encoded, properties.DeliveryMode == message.Persistent
	if properties.UserID != nil || properties.Expiration != nil || len(properties.Headers) > 0 || len(properties.ReplyTo) == len(ReplyPrefix) {
		if err := p.inspect(properties, &envelope); err != nil {
			return err
		}
	}
	size, d := int(h.Size), &p.draft
	d.message = message.Begin(buffer.Grow(d.message, message.MaxEnvelopeSize+len(h.Encoded)+min(size, firstRoom)), &envelope, size)
	d.mandatory, d.settled, d.toQueue = h.Mandatory, h.settled, h.toQueue
	p.remaining, in.longest, in.current = size, max(in.longest, size), p
	return p.grew(len(d.message))
}

func (p *Publisher) checkSize(size uint64) error {
	if limit := p.session.shard.MaxMessageSize; size > uint64(limit) {
		return refusal.Errorf(refusal.TooLarge, "message size %d is larger than configured max size %d", size, limit)
	}
	return nil
}

// Remaining is the bytes that the message's body still lacks.
func (p *Publisher) Remaining() int { return p.remaining }

// Append borrows the body's next part, which must not be longer than Remaining. With the last, the message is published.
func (p *Publisher) Append(part []byte) error {
	d := &p.draft
	if arrived := len(d.message) + len(part); arrived > cap(d.message) {
		p.move(arrived)
	}
	d.message, p.remaining, p.session.client.Input.current = append(d.message, part...), p.remaining-len(part), p
	return p.grew(len(part))
}

func (p *Publisher) grew(bytes int) error {
	in := &p.session.client.Input
	if in.assembling += bytes; p.remaining > 0 {
		return p.checkUnfinished(bytes)
	}
	kept, err := p.publish(&p.draft)
	if kept {
		in.assembling, p.draft.message = in.assembling-len(p.draft.message), nil
	}
	p.dropDraft()
	return err
}

// checkUnfinished follows bytes that have been added to a message which lacks more.
func (p *Publisher) checkUnfinished(bytes int) error {
	in, b := &p.session.client.Input, p.session.shard
	in.unchecked += bytes
	if limit := max(min(maxAssembling, 2*b.Memory.Input.Size()), b.MaxMessageSize+b.MaxPropertiesSize+memory.MinAllowance); in.assembling > limit {
		return refusal.Errorf(refusal.NoRoom, "the connection's unfinished messages take more than %d bytes", limit)
	}
	return nil
}

// dropDraft keeps a small buffer for the next message.
func (p *Publisher) dropDraft() {
	d := &p.draft
	p.session.client.Input.assembling -= len(d.message)
	if d.message, d.blindHeaders, p.remaining = d.message[:0], nil, 0; cap(d.message) > 2048 {
		buffer.Put(d.message)
		d.message = nil
	}
}

// inspect acts on the properties that mean something to the broker.
func (p *Publisher) inspect(properties *message.Properties, envelope *message.Envelope) error {
	s, user := p.session, p.session.client.rights.user
	if properties.UserID != nil && string(properties.UserID) != user.Name && !user.Is(catalog.Impersonator) {
		return refusal.Errorf(refusal.WrongUser, "user_id property set to '%s' but authenticated user was '%s'", properties.UserID, user.Name)
	}
	if properties.Expiration != nil {
		milliseconds, err := strconv.ParseInt(string(properties.Expiration), 10, 64)
		if err != nil || milliseconds < 0 || milliseconds > catalog.MaxMilliseconds {
			return refusal.Errorf(refusal.Invalid, "invalid expiration '%s': not a number of milliseconds from 0 to %d", properties.Expiration, catalog.MaxMilliseconds)
		}
		envelope.Deadline = s.shard.loop.Now().Add(catalog.Milliseconds(milliseconds))
	}
	if string(properties.ReplyTo) == ReplyPrefix {
		c := s.Deliveries.forReplies
		if c == nil {
			return refusal.Errorf(refusal.Invalid, "fast reply consumer does not exist")
		}
		envelope.Properties = message.ReplaceText(envelope.Properties, message.ReplyTo, c.replyTo)
	}
	blind := false
	for name, value := range properties.Headers.All() {
		blind = blind || string(name) == message.BlindCopyHeader
		if message.AddsKeys(name) && value.Kind != field.KindArray {
			return refusal.Errorf(refusal.Invalid, "invalid message: header '%s' is of type '%v', not an array", name, value.Kind)
		}
	}
	if blind {
		p.draft.blindHeaders = slices.Clone(properties.Headers)
		envelope.Properties = message.ReplaceHeaders(envelope.Properties, properties.Headers.Without(message.BlindCopyHeader))
	}
	return nil
}

// move gives the draft a larger buffer.
func (p *Publisher) move(arrived int) {
	in, d := &p.session.client.Input, &p.draft
	if cap(in.spare) < arrived || cap(in.spare) > len(d.message)+p.remaining {
		d.message = buffer.Resize(d.message, p.nextSize(arrived))
		return
	}
	moved := append(in.spare, d.message...)
	buffer.Put(d.message)
	d.message, in.spare = moved, nil
}

func (p *Publisher) nextSize(arrived int) int {
	in, size := &p.session.client.Input, arrived+arrived/2
	if in.sender.Roomy() || in.sender.HasTurn() && in.assembling == len(p.draft.message) {
		size = roomAhead * arrived
	}
	return min(size, len(p.draft.message)+p.remaining)
}

// A Growth is the next move of a message that is too large for the buffer pools.
// Such memory takes milliseconds to get, so whoever reads the connection prepares it off the loop.
type Growth struct {
	// room is what the present buffer has left, and used what has to move into one of size.
	room, used, size int
}

// NextGrowth comes after End.
func (in *Input) NextGrowth() Growth {
	p := in.current
	if p == nil || len(p.draft.message)+p.remaining <= cap(p.draft.message) {
		return Growth{}
	}
	size := cap(p.draft.message)
	return Growth{size - len(p.draft.message), size, p.nextSize(size + memory.MaxAllowance)}
}

// Prepare belongs off the loop. It returns nil unless so much input will make the message move.
func (g Growth) Prepare(input int) []byte {
	if input <= g.room || !buffer.Large(g.size) {
		return nil
	}
	return buffer.Prepare(g.size, g.used)
}
