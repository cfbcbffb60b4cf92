package httpapi

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func (c *call) users(picks func(*catalog.Catalog, *catalog.User) bool) ([]schema.User, error) {
	records, err := read(c, func(cat *catalog.Catalog) ([]*catalog.User, bool) {
		return slices.DeleteFunc(cat.Users(), func(user *catalog.User) bool { return !picks(cat, user) }), true
	})
	return definitions.Each(records, definitions.User), err
}

func users(c *call) ([]schema.User, error) {
	return c.users(func(*catalog.Catalog, *catalog.User) bool { return true })
}

func usersWithoutPermissions(c *call) ([]schema.User, error) {
	var vhosts []*catalog.Vhost
	return c.users(func(cat *catalog.Catalog, user *catalog.User) bool {
		if vhosts == nil {
			vhosts = cat.Vhosts()
		}
		return !slices.ContainsFunc(vhosts, func(vhost *catalog.Vhost) bool { return vhost.Permission(user.Name) != nil })
	})
}

func user(c *call) (any, error) {
	return tagged(c, func(cat *catalog.Catalog) *catalog.User { return cat.User(c.name()) }, definitions.User)
}

func putUser(c *call, body schema.User) (any, error) {
	if body.Name = c.name(); body.Tags == nil {
		return nil, report.Refusal("tags_not_present")
	}
	record, userErr := definitions.ReadUser(&body, c.Hashing)
	limits, err := definitions.LimitCommands(body.Name, "", body.Limits)
	if err := cmp.Or(userErr, err); err != nil {
		return nil, badRequest(err)
	}
	c.Broker.Logins.Checker.Learn(record.Password, body.Password)
	var existed bool
	if err = c.replace(func(cat *catalog.Catalog) ([]catalog.Command, error) {
		old := cat.User(record.Name)
		existed = old != nil
		return []catalog.Command{{PutUser: record}}, cmp.Or(c.checkConditions(entityTag(old, definitions.User)), mayReplace(cat, old, record))
	}); err == nil {
		_, err = c.Operator.Propose(c.ctx, limits...)
	}
	return put(existed), err
}

// errProtected is in RabbitMQ's words.
const errProtected = report.Refusal("Protected users cannot be modified via the HTTP API")

// mayReplace takes a nil old user for a new one, and a nil successor for a deletion.
func mayReplace(cat *catalog.Catalog, old, successor *catalog.User) error {
	switch {
	case old != nil && old.Is(catalog.Protected):
		return errProtected
	case old.Administers() && !successor.Administers() && !cat.HasAdministrator(old.Name):
		return errLastAdministrator
	default:
		return nil
	}
}

// hashPassword uses the algorithm that a password_hash is taken to have when none is named.
func hashPassword(c *call) (any, error) {
	return map[string][]byte{"ok": auth.NewPassword(auth.SHA256, "", c.names["password"]).Hash}, nil
}

func deleteUser(c *call) (any, error) {
	return noContent, c.replace(func(cat *catalog.Catalog) ([]catalog.Command, error) {
		old := cat.User(c.name())
		if old == nil {
			return nil, report.ErrNotFound
		}
		return []catalog.Command{{DeleteUser: old.Name}}, cmp.Or(c.checkConditions(entityTag(old, definitions.User)), mayReplace(cat, old, nil))
	})
}

// deleteUsers passes over protected users, as RabbitMQ does.
func deleteUsers(c *call, body struct{ Users []string }) (any, error) {
	if body.Users == nil {
		return nil, report.Refusal("'users' is missing")
	}
	slices.Sort(body.Users)
	names := slices.Compact(body.Users)
	return noContent, c.replace(func(cat *catalog.Catalog) (commands []catalog.Command, _ error) {
		doomed := map[string]bool{}
		for _, name := range names {
			if user := cat.User(name); user != nil && !user.Is(catalog.Protected) {
				doomed[name], commands = true, append(commands, catalog.Command{DeleteUser: name})
			}
		}
		if !slices.ContainsFunc(cat.Users(), func(user *catalog.User) bool { return user.Administers() && !doomed[user.Name] }) {
			return nil, errLastAdministrator
		}
		return commands, nil
	})
}

func userLimits(c *call) ([]schema.Limits, error) {
	name := c.names["user"]
	if err := c.mayWatch(name); err != nil {
		return nil, err
	}
	all, err := c.users(func(_ *catalog.Catalog, user *catalog.User) bool { return name == "" || name == user.Name })
	if err == nil && len(all) == 0 {
		return nil, report.ErrNotFound
	}
	all = slices.DeleteFunc(all, func(user schema.User) bool { return len(user.Limits) == 0 })
	return definitions.Each(all, func(user schema.User) schema.Limits {
		return schema.Limits{User: user.Name, Value: user.Limits}
	}), err
}

// setLimit sets or clears a user's or a vhost's limit.
func setLimit(c *call) (any, error) {
	var body struct{ Value *schema.Number }
	missing := report.ErrNotFound
	if c.request.Method == http.MethodPut {
		if err := c.decode(&body); err != nil {
			return nil, err
		} else if body.Value == nil {
			return nil, report.Refusal("'value' is missing")
		}
		if missing = errNoVhost; c.vhost() == "" {
			missing = report.Refusal("no such user")
		}
	}
	limit, err := definitions.ReadLimit(c.names["user"], c.vhost(), c.name(), (*int)(body.Value))
	if err != nil {
		return nil, badRequest(err)
	}
	return noContent, c.change(catalog.Command{SetLimit: limit}, missing)
}
