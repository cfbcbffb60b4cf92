package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	maxEvents = 200
	// The same thing happening to more queues within joinWithin is one event, if it is among the last joinAmong.
	joinWithin, joinAmong = 10 * time.Second, 16
	// An election takes less than electionLooks, which are leaderInterval apart.
	electionLooks, leaderInterval = 4, time.Second
)

// The levels of an event.
const good, info, warning = "good", "info", "warning"

// Update notes what the catalog's changes mean for the safety of data. It belongs on the loop.
// Every node applies the same changes, so each can tell what has happened since it started.
func (r *Reporter) Update(changes *catalog.Changes) {
	if !r.options.Broker.Serving() {
		return // it is replaying the past
	}
	for _, change := range changes.Members {
		r.noteMember(change.Old, change.New)
	}
	for _, change := range changes.Queues {
		if change.Old != nil {
			r.noteQueue(change.Old, change.New)
		}
	}
}

// watchLeader notes the loss of the majority, which the catalog cannot record.
func (r *Reporter) watchLeader() {
	if o := &r.options; o.Consensus.Leader() != 0 {
		if r.leaderless >= electionLooks {
			r.note(good, "the cluster has a leader again", "a majority of the voters is back", nil)
		}
		r.leaderless = 0
	} else if o.Broker.Serving() {
		if r.leaderless++; r.leaderless == electionLooks {
			r.note(warning, "nothing can fail over or be declared", o.Catalog.Name(o.Node)+" reaches no majority of the voters", nil)
		}
	}
	r.loop.After(leaderInterval, r.watchLeader)
}

func (r *Reporter) noteMemory(low bool) {
	switch o := &r.options; {
	case !o.Broker.Serving() || low == r.memoryLow:
	case low:
		r.note(warning, o.Catalog.Name(o.Node)+" blocks its publishers", "its memory is above the limit", nil)
	default:
		r.note(good, o.Catalog.Name(o.Node)+" takes publishes again", "its memory is below the limit", nil)
	}
}

// Events lists the recent ones, newest first.
func (r *Reporter) Events() (events []schema.Event, err error) {
	events = []schema.Event{}
	err = r.Read(func(*catalog.Catalog) {
		for _, event := range slices.Backward(r.events) {
			event.Examples = slices.Clone(event.Examples)
			events = append(events, event)
		}
	})
	return events, err
}

func (r *Reporter) note(level, what, cause string, queue *catalog.Queue) {
	now := r.loop.Now().UnixMilli()
	recent := r.events[max(len(r.events)-joinAmong, 0):]
	at := slices.IndexFunc(recent, func(e schema.Event) bool {
		return queue != nil && e.What == what && e.Cause == cause && now-e.Time < joinWithin.Milliseconds()
	})
	if at < 0 {
		r.events = append(r.events[max(len(r.events)+1-maxEvents, 0):], schema.Event{Time: now, Level: level, What: what, Cause: cause})
		recent, at = r.events, len(r.events)-1
	}
	if event := &recent[at]; queue != nil {
		event.Queues, event.Examples = event.Queues+1, withExample(event.Examples, NameOf(queue))
	}
}

func (r *Reporter) noteMember(old, member *catalog.Member) {
	say := func(level, what, cause string) { r.note(level, member.Name+" "+what, cause, nil) }
	switch {
	case old == nil || member.Health == catalog.Joining:
	case member.Health == catalog.Removed:
		say(info, "is no longer a member", "it was forgotten, or a new node took its name")
	case old.Boot == 0 && member.Boot != 0:
		say(good, "has joined", "it was started with --join")
	case old.Boot != member.Boot:
		say(good, "is running", "it has started again")
	case old.Health == member.Health:
	case member.Health == catalog.Running:
		say(good, "is running", "it answers again")
	case member.Health == catalog.Suspect:
		say(warning, "is suspect", "it is silent, or its disk has stalled")
	case member.Leaving:
		say(info, "has stopped", "it was shut down")
	case old.Health == catalog.Suspect:
		say(warning, "is lost", "it has stayed silent, or its process has ended")
	default:
		say(warning, "is lost", "its port refuses connections, so its process has ended")
	}
	if old == nil || member.Health == catalog.Removed {
		return
	}
	if member.Draining && !old.Draining {
		say(info, "is being drained", "an administrator asked for it")
	} else if old.Draining && !member.Draining {
		say(info, "is in use again", "an administrator resumed it")
	}
	if member.DiskFull && !old.DiskFull {
		say(warning, "blocks its queues' publishers", "its free disk space is below the limit")
	} else if old.DiskFull && !member.DiskFull && member.Health == catalog.Running {
		say(good, "takes publishes again", "its disk has room")
	}
	if c := r.options.Catalog; old.Health.Alive() && member.Health == catalog.Lost {
		for queue := range c.AllQueues() {
			if queue.Owner == member.ID && !queue.IsReply() {
				r.note(warning, "down until a copy that is in sync returns", r.trouble(member.ID, queue.Boot, ""), queue)
			}
		}
	}
}

// trouble says what is the matter with a node, or otherwise if nothing is. A boot of 0 stands for any.
func (r *Reporter) trouble(node ident.Node, boot ident.Boot, otherwise string) string {
	switch member := r.options.Catalog.Member(node); {
	case member.Health == catalog.Removed:
		return member.Name + " is no longer a member"
	case member.Leaving:
		return member.Name + " is shutting down"
	case member.Health != catalog.Running:
		return fmt.Sprintf("%s is %s", member.Name, member.Health)
	case boot != 0 && member.Boot != boot:
		return member.Name + " has started again"
	case member.Draining:
		return member.Name + " is being drained"
	default:
		return otherwise
	}
}

func (r *Reporter) noteQueue(old, queue *catalog.Queue) {
	c := r.options.Catalog
	if queue == nil {
		if !old.Durable && !old.IsExclusive() && c.Down(old) {
			r.note(warning, "removed, as they were not durable", r.trouble(old.Owner, old.Boot, ""), old)
		}
		return
	}
	planned := len(old.Moves) > 0
	if queue.Owner != old.Owner {
		level, what, cause := info, "handed over", "to even out the owners"
		if owner := c.Member(old.Owner); !owner.Leaving && (c.Down(old) || owner.Health != catalog.Running) {
			level, what = warning, "failed over"
		} else if planned {
			cause = "a move or a rebalance"
		} else if old.Successor == 0 {
			level, cause = warning, "the owner's copy is damaged or behind"
		}
		r.note(level, fmt.Sprintf("%s from %s to %s", what, c.Name(old.Owner), c.Name(queue.Owner)), r.trouble(old.Owner, old.Boot, cause), queue)
	} else if queue.Boot != old.Boot && !c.Down(queue) {
		r.note(good, "served again by "+c.Name(queue.Owner), c.Name(queue.Owner)+" has started again", queue)
	}
	for _, node := range queue.Copies {
		r.noteCopy(old, queue, node, planned)
	}
}

func (r *Reporter) noteCopy(old, queue *catalog.Queue, node ident.Node, planned bool) {
	name := r.options.Catalog.Name(node)
	switch was, is := slices.Contains(old.InSync, node), slices.Contains(queue.InSync, node); {
	case was && !is:
		r.note(warning, "the copy on "+name+" is out of sync", r.trouble(node, 0, "it made no progress, was restarted or is damaged"), queue)
	case is && !was:
		r.note(good, "the copy on "+name+" is in sync", "it has caught up", queue)
	case !slices.Contains(old.Copies, node):
		cause := "more copies are wanted"
		if planned || len(queue.Moves) > 0 {
			cause = "a move or a rebalance"
		}
		for _, other := range old.Copies {
			cause = r.trouble(other, 0, cause)
		}
		r.note(info, "a new copy is being built on "+name, cause, queue)
	}
}
