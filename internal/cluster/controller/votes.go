package controller

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

type roleChange struct {
	node ident.Node
	role consensus.Role
}

// nextRoleChange adds new members as learners and gives votes to up to catalog.MaxVoters of them, spread over
// the zones. A voter that is lost, draining or in a crowded zone is demoted after its successor has a vote.
func (c *Controller) nextRoleChange() (change roleChange, due bool) {
	var voters, learners []*catalog.Member
	inZone, lasting, allRun := map[string]int{}, 0, true
	for _, member := range c.catalog.Members() {
		switch role := c.consensus.Role(member.ID); {
		case member.Health == catalog.Removed:
			if role != consensus.Outsider {
				return roleChange{member.ID, consensus.Outsider}, true
			}
		case role == consensus.Outsider:
			return roleChange{member.ID, consensus.Learner}, true
		case role == consensus.Voter:
			if voters = append(voters, member); member.Health != catalog.Lost && !member.Draining {
				inZone[member.Zone]++
				lasting++
			}
			allRun = allRun && (member.Health == catalog.Running || member.Draining)
		case member.Health == catalog.Running && !member.Draining:
			learners = append(learners, member)
		}
	}
	crowding := func(member *catalog.Member) int {
		switch {
		case member.Health == catalog.Lost:
			return 2 * catalog.MaxVoters
		case member.Draining:
			return 2*catalog.MaxVoters - 1
		case member.Zone == "":
			return 1
		default:
			return inZone[member.Zone]
		}
	}
	byCrowding := func(a, b *catalog.Member) int { return cmp.Compare(crowding(a), crowding(b)) }
	others := slices.DeleteFunc(slices.Clone(voters), func(member *catalog.Member) bool { return member.ID == c.consensus.Leader() })
	slices.Reverse(others) // of equals, the latest to join goes
	if len(voters) > catalog.MaxVoters {
		return roleChange{slices.MaxFunc(others, byCrowding).ID, consensus.Learner}, true
	}
	slices.SortStableFunc(learners, func(a, b *catalog.Member) int { return cmp.Compare(inZone[a.Zone], inZone[b.Zone]) })
	for _, learner := range learners {
		spreads := allRun && learner.Zone != "" && len(others) > 0 && inZone[learner.Zone]+1 < crowding(slices.MaxFunc(others, byCrowding))
		if (lasting < catalog.MaxVoters || spreads) && c.consensus.CaughtUp(learner.ID) {
			return roleChange{learner.ID, consensus.Voter}, true
		}
	}
	// With no successor a draining node still gives its vote up, so that it can stop, unless the others need it now.
	running := len(slices.DeleteFunc(slices.Clone(voters), func(member *catalog.Member) bool { return member.Health != catalog.Running }))
	for _, voter := range others {
		left := running
		if voter.Health == catalog.Running {
			left--
		}
		if voter.Draining && 2*left > len(voters)-1 {
			return roleChange{voter.ID, consensus.Learner}, true
		}
	}
	return change, false
}
