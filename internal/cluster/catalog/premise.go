package catalog

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// ErrLastAdministrator words the refusal of a change that would lock everyone out.
var ErrLastAdministrator = errors.New("nobody would be left who can log in as an administrator; first give another user that tag and a password")

// Premise is the user, the vhost or the policy that a command replaces or deletes, as its proposer read it.
// It is empty if there was none.
type Premise struct {
	User   *User        `json:"user,omitempty"`
	Vhost  *VhostRecord `json:"vhost,omitempty"`
	Policy *Policy      `json:"policy,omitempty"`
}

// Conditional gives a PutUser, DeleteUser, PutVhost or PutPolicy the present record as its premise. It is then Outdated
// if that record has changed by its turn, and InUse if it would leave no administrator. Older members know no premises,
// so while there is one the command gets none. Any other command stays as it is.
func (c *Catalog) Conditional(command Command) Command {
	if c.spoken >= 2 && (command.PutUser != nil || command.DeleteUser != "" || command.PutVhost != nil || command.PutPolicy != nil) {
		command.Since, command.If = 2, new(c.subject(&command))
	} else if command.PutVhost != nil && command.PutVhost.DefaultQueueType == Stream {
		command.Since = StreamProtocol
	}
	return command
}

func (c *Catalog) subject(command *Command) (present Premise) {
	switch {
	case command.PutUser != nil:
		present.User = c.users[command.PutUser.Name]
	case command.DeleteUser != "":
		present.User = c.users[command.DeleteUser]
	case command.PutVhost != nil && c.vhosts[command.PutVhost.Name] != nil:
		present.Vhost = c.vhosts[command.PutVhost.Name].VhostRecord
	case command.PutPolicy != nil && c.vhosts[command.PutPolicy.Vhost] != nil:
		present.Policy = c.vhosts[command.PutPolicy.Vhost].Policy(command.PutPolicy.PolicyName)
	}
	return present
}

// checkPremise also passes a command whose work another has done.
func (c *Catalog) checkPremise(command *Command) Outcome {
	switch present := c.subject(command); {
	case !present.equal(*command.If) && !present.equal(Premise{command.PutUser, command.PutVhost, command.PutPolicy}):
		return Outdated
	case present.User.Administers() && !command.PutUser.Administers() && !c.HasAdministrator(present.User.Name):
		return InUse
	default:
		return Done
	}
}

func (p Premise) equal(other Premise) bool {
	return p.User.Equal(other.User) && p.Vhost.Equal(other.Vhost) && p.Policy.Equal(other.Policy)
}

// Equal compares what a PutUser sets. Either user may be nil.
func (u *User) Equal(other *User) bool {
	return u == other || u != nil && other != nil && u.SamePassword(other) && slices.Equal(u.Tags, other.Tags)
}

// SamePassword compares the stored hashes.
func (u *User) SamePassword(other *User) bool {
	return bytes.Equal(u.Password.Hash, other.Password.Hash) && (len(u.Password.Hash) == 0 || u.Password.Algorithm == other.Password.Algorithm)
}

// Equal compares what a PutVhost sets. Either record may be nil.
func (v *VhostRecord) Equal(other *VhostRecord) bool {
	return v == other || v != nil && other != nil &&
		v.Description == other.Description && slices.Equal(v.Tags, other.Tags) && v.DefaultQueueType == other.DefaultQueueType && v.Protected == other.Protected
}

// Equal compares what a PutPolicy sets. Either policy may be nil.
func (p *Policy) Equal(other *Policy) bool {
	return p == other || p != nil && other != nil &&
		p.Pattern.String() == other.Pattern.String() && p.ApplyTo == other.ApplyTo && p.Priority == other.Priority && bytes.Equal(p.Definition, other.Definition)
}

// Administers reports whether the user, who may be nil, has the tag and can log in over HTTP.
// That takes a password, and a name without a colon.
func (u *User) Administers() bool {
	return u != nil && u.Is(Administrator) && len(u.Password.Hash) > 0 && !strings.Contains(u.Name, ":")
}

// HasAdministrator reports whether any user but one Administers.
func (c *Catalog) HasAdministrator(but string) bool {
	for name, user := range c.users {
		if user.Administers() && name != but {
			return true
		}
	}
	return false
}
