package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A Quota is a limit on connections or channels, of a user or else of a vhost.
type Quota struct {
	User  string `json:"user,omitempty"`
	Vhost string `json:"vhost,omitempty"`
	Limit Limit  `json:"limit"`
}

// An Allotment shares a quota's places out among the nodes, each of which fills its own without asking.
// The first Reserve makes it, and it goes with its limit.
type Allotment struct {
	Quota
	Shares []Share `json:"shares"`
}

// A Share is the places of one boot of one node, used or not.
type Share struct {
	Node   ident.Node `json:"node"`
	Boot   ident.Boot `json:"boot"`
	Places int        `json:"places,omitempty"`
	// Unknown means that the node has yet to say how many it had when the allotment began.
	Unknown bool `json:"unknown,omitempty"`
	// Short is when the node began to wait for places, and Asked when it was told to give up its unused ones. Either may be 0.
	Short Index `json:"short,omitempty"`
	Asked Index `json:"asked,omitempty"`
}

// Reserve sets the proposing node's share to the places that it uses, and as many as it wants of those that are free.
// If those are too few, the other nodes are asked for theirs. Until it applies, the node may use no more than it said.
type Reserve struct {
	Quota
	Used   int `json:"used,omitempty"`
	Wanted int `json:"wanted,omitempty"`
	// Last says that the node makes do with what it gets.
	Last bool `json:"last,omitempty"`
}

// Command is the command that carries it.
func (r Reserve) Command() Command { return Command{Since: 2, Reserve: &r} }

// Bound returns a quota's limit, and whether it has one.
func (c *Catalog) Bound(quota Quota) (int, bool) {
	var limits Limits
	if user := c.users[quota.User]; user != nil {
		limits = user.Limits
	} else if vhost := c.vhosts[quota.Vhost]; vhost != nil {
		limits = vhost.Limits
	}
	return limits[quota.Limit], limits.Bounds(quota.Limit)
}

// Shares returns those of a quota's shares whose boots live, and whether it has an allotment.
func (c *Catalog) Shares(quota Quota) ([]Share, bool) {
	allotment := c.allotments[quota]
	if allotment == nil {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(allotment.Shares), func(s Share) bool { return !c.Lives(s.Node, s.Boot) }), true
}

// Allotments lists the allotments in the order of their quotas.
func (c *Catalog) Allotments() []*Allotment {
	return slices.SortedFunc(maps.Values(c.allotments), func(a, b *Allotment) int { return a.Compare(b.Quota) })
}

// Compare gives quotas an order.
func (q Quota) Compare(other Quota) int {
	return cmp.Or(cmp.Compare(q.User, other.User), cmp.Compare(q.Vhost, other.Vhost), cmp.Compare(q.Limit, other.Limit))
}

func (c *Catalog) reserve(proposer ident.Node, r *Reserve) Outcome {
	limit, bounded := c.Bound(r.Quota)
	self := c.Member(proposer)
	if !bounded || self == nil || !self.Health.Alive() {
		return Outdated
	}
	others, begun := c.Shares(r.Quota)
	for _, member := range c.members {
		if !begun && member.Health.Alive() {
			others = append(others, Share{Node: member.ID, Boot: member.Boot, Unknown: true, Asked: c.index})
		}
	}
	own := Share{Node: proposer, Boot: self.Boot}
	if i := slices.IndexFunc(others, func(s Share) bool { return s.Node == proposer }); i >= 0 {
		own.Short = others[i].Short
		others = slices.Delete(others, i, i+1)
	}
	free, contested := limit-r.Used, false
	for _, other := range others {
		if free, contested = free-other.Places, contested || other.Short != 0; other.Unknown {
			free = 0
		}
	}
	granted := min(r.Wanted, max(free, 0))
	switch own.Places = r.Used + granted; {
	case granted == r.Wanted || r.Last:
		if own.Short = 0; !contested {
			own.Places += max(free-granted, 0) / (2 * (len(others) + 1)) // so that its next clients need no command
		}
	case own.Short == 0:
		own.Short = c.index
		for i := range others {
			if others[i].Places > 0 {
				others[i].Asked = cmp.Or(others[i].Asked, c.index)
			}
		}
	}
	c.putAllotment(&Allotment{r.Quota, append(others, own)})
	return Done
}

func (c *Catalog) putAllotment(allotment *Allotment) {
	c.allotments[allotment.Quota] = allotment
	c.changes.Quotas = append(c.changes.Quotas, allotment.Quota)
}

// endAllotments drops those whose limits a command has lifted, since the nodes now pass their shares freely.
func (c *Catalog) endAllotments(command *Command) {
	if len(c.allotments) == 0 {
		return
	}
	user, vhost := command.DeleteUser, command.DeleteVhost
	if command.PutUser != nil {
		user = command.PutUser.Name
	} else if command.SetLimit != nil {
		user, vhost = command.SetLimit.User, command.SetLimit.Vhost
	}
	for _, quota := range []Quota{{User: user, Limit: MaxConnections}, {User: user, Limit: MaxChannels}, {Vhost: vhost, Limit: MaxConnections}} {
		if _, bounded := c.Bound(quota); !bounded {
			delete(c.allotments, quota)
		}
	}
}
