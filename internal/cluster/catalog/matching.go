package catalog

import (
	"cmp"
	"slices"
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
	case d.IsStream():
		return subject{d.Name, ToQueues, ToStreams}
	default:
		return subject{d.Name, ToQueues, ToClassicQueues}
	}
}

func (p *Policy) covers(s subject) bool {
	return s.kind != "" && (p.ApplyTo == ToAll && (!p.Operator || s.kind != ToExchanges) || p.ApplyTo == s.kind || p.ApplyTo == s.narrow) && p.Pattern.Match(s.name) && p.suits(s)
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

// A matcher is match for many subjects, which share their results.
type matcher struct {
	vhost    *Vhost
	combined map[[2]*Policy]*Applied
}

func (v *Vhost) newMatcher() matcher { return matcher{v, map[[2]*Policy]*Applied{}} }

func (m matcher) match(s subject) *Applied {
	pair := [2]*Policy{firstMatch(m.vhost.policies, false, s), firstMatch(m.vhost.policies, true, s)}
	if m.combined[pair] == nil {
		m.combined[pair] = combine(pair[0], pair[1])
	}
	return m.combined[pair]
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

// setPolicy replaces a policy, or deletes it if the new one is nil, and changes all that it had or has a say in.
// If it is gradual, it leaves the queues to Rematch commands.
func (c *Catalog) setPolicy(name PolicyName, policy *Policy, gradual bool) Outcome {
	vhost := c.vhosts[name.Vhost]
	if vhost == nil {
		return Outdated
	}
	if vhost.policies = slices.DeleteFunc(vhost.policies, func(p *Policy) bool { return p.PolicyName == name }); policy != nil {
		vhost.putPolicy(policy)
	}
	c.changes.Policies = true
	matcher := vhost.newMatcher()
	concerns := func(applied *Applied, subject string) bool {
		return applied.winner(name.Operator) == name.Name || policy != nil && policy.Pattern.Match(subject)
	}
	for _, old := range vhost.exchanges {
		if concerns(old.Applied, old.Name) {
			exchange := *old
			exchange.Applied, vhost.exchanges[old.Name] = matcher.match(exchangeSubject(old.Name)), &exchange
		}
	}
	if gradual {
		c.beginSweep(vhost)
		return Done
	}
	var concerned []*Queue
	for _, queue := range vhost.queues {
		if concerns(queue.Applied, cmp.Or(queue.Delays, queue.Name)) {
			concerned = append(concerned, queue)
		}
	}
	slices.SortFunc(concerned, compareQueues)
	for _, queue := range concerned {
		c.matchAgain(queue, matcher)
	}
	return Done
}

// matchAgain returns the weight of what it has done beyond changing one record.
func (c *Catalog) matchAgain(queue *Queue, m matcher) (weight int) {
	applied := m.match(queue.subject())
	if applied.equal(queue.Applied) {
		return 0
	}
	parts := c.Parts(queue)
	for _, part := range parts {
		c.changeQueue(part, func(q *Queue) { c.applyLive(q, applied) })
	}
	return len(parts) - 1 + declareWeight*c.addParts(c.queues[queue.ID], true, nil)
}
