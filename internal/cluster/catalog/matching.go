package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A subject is a queue or an exchange as policies see it.
type subject struct {
	name string
	// kind is ToQueues or ToExchanges, and narrow the same or a type of queue. Both are empty for what no policy applies to.
	kind, narrow Target
}

func exchangeSubject(name string) subject { return subject{name, ToExchanges, ToExchanges} }

// subject gives the queue of a delayed exchange that exchange's policy.
func (d *Definition) subject() subject {
	switch {
	case d.IsReply():
		return subject{}
	case d.Delays != "":
		return exchangeSubject(d.Delays)
	case d.Type() == Quorum:
		return subject{d.Name, ToQueues, ToQuorumQueues}
	default:
		return subject{d.Name, ToQueues, ToClassicQueues}
	}
}

func (p *Policy) covers(s subject) bool {
	return s.kind != "" && (p.ApplyTo == ToAll && (!p.Operator || s.kind != ToExchanges) || p.ApplyTo == s.kind || p.ApplyTo == s.narrow) && p.Pattern.Match(s.name)
}

// compareRanks puts the policy first that wins if both match.
func compareRanks(a, b *Policy) int {
	if a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	return cmp.Compare(a.Name, b.Name)
}

func (v *Vhost) putPolicy(policy *Policy) {
	place, _ := slices.BinarySearchFunc(v.policies, policy, compareRanks)
	v.policies = slices.Insert(v.policies, place, policy)
}

// firstMatch returns nil if no policy of that kind covers the subject.
func firstMatch(ranked []*Policy, operator bool, s subject) *Policy {
	for _, p := range ranked {
		if p.Operator == operator && p.covers(s) {
			return p
		}
	}
	return nil
}

// match returns nil if no policy matches.
func (v *Vhost) match(s subject) *Applied {
	return combine(firstMatch(v.policies, false, s), firstMatch(v.policies, true, s))
}

// combine takes nil for either.
func combine(policy, operator *Policy) *Applied {
	if policy == nil && operator == nil {
		return nil
	}
	applied := &Applied{}
	if policy != nil {
		applied.Policy, applied.Definition = policy.Name, policy.Definition
	}
	if operator != nil {
		applied.Operator = operator.Name
		for key, value := range operator.Definition.All() {
			if own, set := applied.Definition.Get(string(key)); set && slices.Contains(lowerWins, string(key)) {
				value = lower(own, value)
			}
			applied.Definition = applied.Definition.Without(string(key)).With(string(key), value)
		}
	}
	return applied
}

// A policyChange gives what match would after one policy has changed, and tries as few patterns as it can:
// a subject's last winner has shown that the policies above it do not match.
type policyChange struct {
	vhost *Vhost
	name  PolicyName
	// Either may be nil.
	old, policy *Policy
	// heirs are those that may win where old has: the new policy, and all that ranked below the old.
	heirs    []*Policy
	byName   map[PolicyName]*Policy
	combined map[[2]*Policy]*Applied
}

func (v *Vhost) changePolicy(name PolicyName, policy *Policy) *policyChange {
	c := &policyChange{vhost: v, name: name, old: v.Policy(name), policy: policy, combined: map[[2]*Policy]*Applied{}}
	if v.policies = slices.DeleteFunc(v.policies, func(p *Policy) bool { return p == c.old }); policy != nil {
		v.putPolicy(policy)
	}
	if c.old != nil {
		c.heirs = slices.DeleteFunc(slices.Clone(v.policies), func(p *Policy) bool { return p != policy && compareRanks(p, c.old) < 0 })
	}
	return c
}

func (a *Applied) winner(operator bool) string {
	switch {
	case a == nil:
		return ""
	case operator:
		return a.Operator
	default:
		return a.Policy
	}
}

// held finds the policy of one kind that has applied so far.
func (c *policyChange) held(applied *Applied, operator bool) *Policy {
	if applied.winner(operator) == "" {
		return nil
	}
	if c.byName == nil {
		c.byName = map[PolicyName]*Policy{}
		for _, p := range c.vhost.policies {
			c.byName[p.PolicyName] = p
		}
	}
	return c.byName[PolicyName{c.name.Vhost, applied.winner(operator), operator}]
}

// concerns is a quick look, which never overlooks a subject that changes.
func (c *policyChange) concerns(applied *Applied, name string) bool {
	return c.old != nil && applied.winner(c.name.Operator) == c.name.Name || c.policy != nil && c.policy.Pattern.Match(name)
}

func (c *policyChange) rematch(applied *Applied, s subject) *Applied {
	operator := c.name.Operator
	winner := c.held(applied, operator)
	switch {
	case applied.winner(operator) == c.name.Name:
		winner = firstMatch(c.heirs, operator, s)
	case c.policy != nil && (winner == nil || compareRanks(c.policy, winner) < 0) && c.policy.covers(s):
		winner = c.policy
	default:
		return applied
	}
	pair := [2]*Policy{winner, c.held(applied, !operator)}
	if operator {
		pair[0], pair[1] = pair[1], pair[0]
	}
	if c.combined[pair] == nil {
		c.combined[pair] = combine(pair[0], pair[1])
	}
	return c.combined[pair]
}

// setPolicy replaces a policy, or deletes it if the new one is nil, and changes all that it had or has a say in.
func (c *Catalog) setPolicy(name PolicyName, policy *Policy) Outcome {
	vhost := c.vhosts[name.Vhost]
	if vhost == nil {
		return Outdated
	}
	change := vhost.changePolicy(name, policy)
	c.changes.Policies = true
	for _, old := range vhost.exchanges {
		if change.concerns(old.Applied, old.Name) {
			exchange := *old
			exchange.Applied, vhost.exchanges[old.Name] = change.rematch(old.Applied, exchangeSubject(old.Name)), &exchange
		}
	}
	type changed struct {
		id      ident.Queue
		queue   *Queue
		applied *Applied
	}
	var all []changed
	for _, queue := range vhost.queues {
		if !change.concerns(queue.Applied, cmp.Or(queue.Delays, queue.Name)) {
			continue
		}
		if applied := change.rematch(queue.Applied, queue.subject()); !applied.equal(queue.Applied) {
			all = append(all, changed{queue.ID, queue, applied})
		}
	}
	slices.SortFunc(all, func(a, b changed) int { return cmp.Compare(a.id, b.id) })
	c.changes.Queues = slices.Grow(c.changes.Queues, len(all))
	for _, each := range all {
		c.changeQueue(each.queue, func(q *Queue) { c.applyLive(q, each.applied) })
	}
	return Done
}
