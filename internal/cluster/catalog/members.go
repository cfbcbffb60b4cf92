package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// MaxVoters is how many members get a vote.
const MaxVoters = 5

func (c *Catalog) putMember(member Member) {
	i := slices.IndexFunc(c.members, func(other *Member) bool { return other.ID == member.ID })
	change := MemberChange{New: &member}
	if i < 0 {
		c.members = append(c.members, &member)
	} else {
		change.Old, c.members[i] = c.members[i], &member
	}
	c.changes.Members = append(c.changes.Members, change)
	c.indexMembers()
}

func (c *Catalog) indexMembers() {
	c.holders, c.spoken = 0, Protocol
	for _, member := range c.members {
		if member.Boot != 0 && member.Health != Removed {
			c.spoken = min(c.spoken, member.Protocol)
		}
		if c.byID[member.ID] = member; member.Holds() {
			c.holders++
		}
	}
}

// join adds a member. Under a lost member's name, it replaces that one.
func (c *Catalog) join(member Member) Outcome {
	if known := c.Member(member.ID); known != nil {
		if known.Health == Removed {
			return InUse
		}
		return Done
	}
	if namesake := c.MemberNamed(member.Name); namesake != nil {
		if namesake.Health != Lost {
			return InUse
		}
		c.remove(namesake)
	}
	member.Health = Joining
	c.putMember(member)
	return Done
}

func (c *Catalog) register(id ident.Node, command *Register) Outcome {
	known := c.Member(id)
	if known == nil || known.Health == Removed || known.Boot != command.Previous || known.Token == command.Token {
		return Outdated
	}
	c.lastBoot++
	member := *known
	member.Restored = command.Loaded != 0 && command.Loaded < c.LastRun(id)
	member.Boot, member.Token, member.Health = c.lastBoot, command.Token, Running
	member.Address, member.DiskFull, member.Protocol = command.Address, command.DiskFull, command.Protocol
	member.Witness, member.Zone, member.Leaving, member.Registered = command.Witness, command.Zone, false, c.index
	c.putMember(member)
	delete(c.sequences, id)
	c.distrust(id, command.Doubtful, command.AllDoubtful || member.Restored)
	c.reviewQueues()
	return Done
}

// LastRun is an entry that a member's disk has held, or 0. A boot that has
// proposed anything had its own registration there.
func (c *Catalog) LastRun(id ident.Node) Index {
	if c.sequences[id] == 0 {
		return 0
	}
	return c.Member(id).Registered
}

func (c *Catalog) leave(id ident.Node) {
	if c.Member(id) == nil {
		return
	}
	member := *c.Member(id)
	member.Leaving = true
	c.putMember(member)
	c.reviewQueues()
}

func (c *Catalog) judge(verdict *Verdict) Outcome {
	known := c.Member(verdict.Node)
	if known == nil || known.Boot != verdict.Boot || !known.Health.Alive() && (known.Health != Joining || verdict.Health != Lost) {
		return Outdated
	}
	member := *known
	member.Health, member.DiskFull = verdict.Health, verdict.DiskFull
	if member != *known {
		c.putMember(member)
		c.reviewQueues()
	}
	return Done
}
