package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// heirs lists the live members that hold queues, apart from one that goes.
func heirs(c *catalog.Catalog, going *catalog.Member) []*catalog.Member {
	return slices.DeleteFunc(slices.Clone(c.Members()), func(other *catalog.Member) bool {
		return other.ID == going.ID || !other.Holds() || !other.Health.Alive()
	})
}

// Starved lists the queues that need a member to reach their minimum of copies.
func Starved(c *catalog.Catalog, member *catalog.Member) []*catalog.Queue {
	left := len(heirs(c, member))
	return c.QueuesWhere(func(queue *catalog.Queue) bool {
		return queue.Replicated() && queue.MinCopies > left && (member.Holds() || slices.Contains(queue.Copies, member.ID))
	})
}

// Stranded lists the queues whose copies the controller would leave on a draining member:
// it moves none of a queue that is down, and waits rather than leave fewer copies than are wanted.
func Stranded(c *catalog.Catalog, member *catalog.Member) []*catalog.Queue {
	holders, roomy, full := c.Holders(), 0, map[ident.Node]bool{}
	if member.Holds() {
		holders--
	}
	for _, heir := range heirs(c, member) {
		if full[heir.ID] = heir.DiskFull; !heir.DiskFull {
			roomy++
		}
	}
	return c.QueuesWhere(func(queue *catalog.Queue) bool {
		if queue.IsExclusive() || !slices.Contains(queue.Copies, member.ID) {
			return false
		}
		places := roomy + count(queue.InSync, func(node ident.Node) bool { return full[node] })
		return c.Down(queue) || places < max(min(queue.Factor, holders), 1)
	})
}

func (r *Reporter) votes(node ident.Node) bool {
	return r.options.Consensus.Role(node) == consensus.Voter
}

// votersWithout lists those who vote once a member has gone, and the running learners have got their votes.
func (r *Reporter) votersWithout(c *catalog.Catalog, going *catalog.Member) []*catalog.Member {
	return slices.DeleteFunc(slices.Clone(c.Members()), func(other *catalog.Member) bool {
		votes := r.votes(other.ID) || other.Health == catalog.Running && !other.Draining
		return other.ID == going.ID || !votes
	})
}

// VotesLeft leaves out the nodes that were forgotten a moment ago, and have yet to lose their votes.
func (r *Reporter) VotesLeft(c *catalog.Catalog, going *catalog.Member) int {
	left := count(r.votersWithout(c, going), func(voter *catalog.Member) bool { return voter.Health != catalog.Removed })
	return min(left, catalog.MaxVoters)
}

// VoteNeeded reports whether the others have no majority without a member, even once the learners vote.
func (r *Reporter) VoteNeeded(c *catalog.Catalog, member *catalog.Member) bool {
	voters := r.votersWithout(c, member)
	running := count(voters, func(voter *catalog.Member) bool { return voter.Health == catalog.Running })
	return r.votes(member.ID) && 2*running <= len(voters)
}

// Hindrances says which other members are of no help to one that goes, and why.
func Hindrances(c *catalog.Catalog, going *catalog.Member) string {
	var reasons []string
	for _, other := range c.Members() {
		switch {
		case other.ID == going.ID || other.Health == catalog.Removed:
		case other.Health != catalog.Running:
			reasons = append(reasons, fmt.Sprintf("'%s' is %s", other.Name, other.Health))
		case other.DiskFull && other.Holds():
			reasons = append(reasons, fmt.Sprintf("'%s' is short of disk", other.Name))
		}
	}
	if len(reasons) == 0 {
		return "a queue is down, or no other node can take over"
	}
	return strings.Join(reasons, ", ")
}

func hasRoom(member *catalog.Member) bool { return !member.DiskFull }

// drainObstacle says what a drain that is under way waits for, if anything.
func (r *Reporter) drainObstacle(c *catalog.Catalog, member *catalog.Member) string {
	switch holds := c.Copies(member.ID) > 0; {
	case !member.Draining:
	case (holds || len(c.HeldFor(member.ID)) > 0) && !member.Health.Alive():
		return fmt.Sprintf("'%s' is %s", member.Name, member.Health)
	case holds && len(Stranded(c, member)) > 0, len(c.HeldFor(member.ID)) > 0 && !slices.ContainsFunc(heirs(c, member), hasRoom), r.VoteNeeded(c, member):
		return Hindrances(c, member)
	}
	return ""
}

// Critical names what would stop working without this node: replicated queues, and the catalog if it needs this vote.
func (r *Reporter) Critical() (queues []schema.QueueName, majority bool, err error) {
	err = r.Read(func(c *catalog.Catalog) {
		remains := func(node ident.Node) bool { return node != r.options.Node && c.Member(node).Health == catalog.Running }
		for _, queue := range c.ReplicatedQueues() {
			if len(queue.Copies) > 1 && slices.Contains(queue.InSync, r.options.Node) && count(queue.InSync, remains) < c.MinCopies(queue) {
				queues = append(queues, NameOf(queue))
			}
		}
		voters := count(c.Members(), func(member *catalog.Member) bool { return r.votes(member.ID) })
		left := count(c.Members(), func(member *catalog.Member) bool { return r.votes(member.ID) && remains(member.ID) })
		majority = voters > 1 && 2*left <= voters && r.votes(r.options.Node)
	})
	return queues, majority, err
}
