package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/pattern"
)

// Tag gives a user rights outside any vhost.
type Tag string

// The tags that mean something. Others are only kept.
const (
	Administrator Tag = "administrator"
	Monitoring    Tag = "monitoring"
	Policymaker   Tag = "policymaker"
	Management    Tag = "management"
	// Impersonator lets a user publish with any user_id.
	Impersonator Tag = "impersonator"
	// Protected keeps the HTTP API from changing or deleting a user.
	Protected Tag = "protected"
)

// User may log in.
type User struct {
	Name     string        `json:"name"`
	Password auth.Password `json:"password"`
	Tags     []Tag         `json:"tags,omitempty"`
	Limits   Limits        `json:"limits,omitempty"`
	// Created tells a user from an earlier one of the same name.
	Created Index `json:"created,omitempty"`
	// The logins that began before LoginsFrom have ended, and so have Logouts. Both came with Protocol 2.
	LoginsFrom Index   `json:"logins_from,omitempty"`
	Logouts    []Login `json:"logouts,omitempty"`
}

// Is reports whether the user has one of some tags.
func (u *User) Is(tags ...Tag) bool {
	return slices.ContainsFunc(tags, func(tag Tag) bool { return slices.Contains(u.Tags, tag) })
}

// Limit names a bound on a user or a vhost.
type Limit string

// The limits.
const (
	MaxConnections Limit = "max-connections"
	MaxChannels    Limit = "max-channels"
	MaxQueues      Limit = "max-queues"
)

// Limits are those that are set. A negative one bounds nothing.
type Limits map[Limit]int

// Bounds reports whether a limit is in force.
func (l Limits) Bounds(limit Limit) bool {
	value, set := l[limit]
	return set && value >= 0
}

// Reached reports whether a count leaves no room for one more.
func (l Limits) Reached(limit Limit, count int) bool { return l.Bounds(limit) && count >= l[limit] }

// SetLimit is about a user or else a vhost. Without a Value it clears the limit.
type SetLimit struct {
	User  string `json:"user,omitempty"`
	Vhost string `json:"vhost,omitempty"`
	Limit Limit  `json:"limit"`
	Value *int   `json:"value,omitempty"`
}

// Access names a user in a vhost.
type Access struct {
	User  string `json:"user"`
	Vhost string `json:"vhost"`
}

// Permission lets a user into a vhost, and says which of its queues and exchanges the user may do what with.
type Permission struct {
	Access
	Configure pattern.Pattern `json:"configure"`
	Write     pattern.Pattern `json:"write"`
	Read      pattern.Pattern `json:"read"`
}

// TopicPermission limits the keys that a user may publish and bind with at one topic exchange.
// Its patterns may name {username} and {vhost}.
type TopicPermission struct {
	Access
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// RevokeTopics removes a user's topic permission for an exchange, or for all if that is nil.
type RevokeTopics struct {
	Access
	Exchange *string `json:"exchange,omitempty"`
}

// User returns a user, or nil.
func (c *Catalog) User(name string) *User { return c.users[name] }

// Users lists the users by name.
func (c *Catalog) Users() []*User { return byKey(c.users) }

// Permission returns a user's permission, or nil.
func (v *Vhost) Permission(user string) *Permission { return v.permissions[user] }

// Permissions lists the permissions by user.
func (v *Vhost) Permissions() []*Permission { return byKey(v.permissions) }

// Topics has a user's topic permissions by exchange. It is read-only, and valid until the catalog changes.
func (v *Vhost) Topics(user string) map[string]*TopicPermission { return v.topics[user] }

// TopicPermissions lists the topic permissions by user and exchange.
func (v *Vhost) TopicPermissions() (all []*TopicPermission) {
	for _, topics := range byKey(v.topics) {
		all = append(all, byKey(topics)...)
	}
	return all
}

func byKey[K cmp.Ordered, V any](records map[K]V) []V {
	values := make([]V, 0, len(records))
	for _, key := range slices.Sorted(maps.Keys(records)) {
		values = append(values, records[key])
	}
	return values
}

// putUser keeps the limits of a user that exists. A new password ends the logins for good, even if the old one returns.
func (c *Catalog) putUser(user User) {
	user.Created = c.index
	if old := c.users[user.Name]; old != nil {
		user.Created, user.Limits = old.Created, old.Limits
		if user.LoginsFrom, user.Logouts = old.LoginsFrom, old.Logouts; c.spoken >= 2 && !user.SamePassword(old) {
			user.LoginsFrom, user.Logouts = c.index, nil
		}
	}
	c.users[user.Name], c.changes.Access = &user, true
}

func (c *Catalog) deleteUser(name string) {
	delete(c.users, name)
	for _, vhost := range c.vhosts {
		delete(vhost.permissions, name)
		delete(vhost.topics, name)
	}
	c.changes.Access = true
}

func (c *Catalog) setLimit(command *SetLimit) Outcome {
	changed := func(old Limits) Limits {
		limits := Limits{}
		if maps.Copy(limits, old); command.Value == nil {
			delete(limits, command.Limit)
		} else {
			limits[command.Limit] = *command.Value
		}
		return limits
	}
	switch user, vhost := c.users[command.User], c.vhosts[command.Vhost]; {
	case user != nil:
		next := *user
		next.Limits, c.users[user.Name] = changed(user.Limits), &next
	case vhost != nil:
		next := *vhost.VhostRecord
		next.Limits, vhost.VhostRecord = changed(vhost.Limits), &next
	default:
		return Outdated
	}
	c.changes.Access = true
	return Done
}

// changeAccess applies a change if both the user and the vhost exist.
func (c *Catalog) changeAccess(access Access, change func(*Vhost)) Outcome {
	if c.users[access.User] == nil || c.vhosts[access.Vhost] == nil {
		return Outdated
	}
	change(c.vhosts[access.Vhost])
	c.changes.Access = true
	return Done
}

func (p *Permission) grant(v *Vhost) { v.permissions[p.User] = p }

func (a *Access) revoke(v *Vhost) { delete(v.permissions, a.User) }

func (p *TopicPermission) grant(v *Vhost) { insert(v.topics, p.User, p.Exchange, p) }

func (r *RevokeTopics) revoke(v *Vhost) {
	if r.Exchange != nil {
		remove(v.topics, r.User, *r.Exchange)
	} else {
		delete(v.topics, r.User)
	}
}
