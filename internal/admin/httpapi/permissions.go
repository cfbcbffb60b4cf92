package httpapi

import (
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const errNoAccess = report.Refusal("vhost_or_user_not_found")

func (c *call) access() catalog.Access {
	return catalog.Access{User: c.names["user"], Vhost: c.vhost()}
}

// granted lists permissions of either kind, of the user and the vhost in the path as far as it has them.
func granted[T any](c *call, of func(*catalog.Vhost) []T, user func(T) string) ([]T, error) {
	name := c.names["user"]
	if err := c.require(func(cat *catalog.Catalog) bool { return name == "" || cat.User(name) != nil }); err != nil {
		return nil, err
	}
	all, err := collect(c, func(_ *catalog.Catalog, vhost *catalog.Vhost) []T { return of(vhost) })
	return slices.DeleteFunc(all, func(permission T) bool { return name != "" && user(permission) != name }), err
}

func permissions(c *call) ([]schema.Permission, error) {
	all, err := granted(c, (*catalog.Vhost).Permissions, func(p *catalog.Permission) string { return p.User })
	return definitions.Each(all, definitions.Permission), err
}

func (c *call) hasPermission(user string) func(*catalog.Catalog) bool {
	return c.inVhost(func(vhost *catalog.Vhost) bool { return vhost.Permission(user) != nil })
}

func putPermission(c *call, body schema.Permission) (any, error) {
	body.User, body.Vhost = c.names["user"], c.vhost()
	record, err := definitions.ReadPermission(&body)
	if err != nil {
		return nil, badRequest(err)
	}
	return c.store(catalog.Command{Permit: record}, errNoAccess, c.hasPermission(body.User))
}

func deletePermission(c *call) (any, error) {
	return c.remove(catalog.Command{Revoke: new(c.access())}, c.hasPermission(c.names["user"]))
}

func topicPermissions(c *call) ([]schema.TopicPermission, error) {
	all, err := granted(c, (*catalog.Vhost).TopicPermissions, func(p *catalog.TopicPermission) string { return p.User })
	if err == nil && len(all) == 0 && c.vhost() != "" && c.names["user"] != "" {
		err = report.ErrNotFound
	}
	return definitions.Each(all, definitions.TopicPermission), err
}

func (c *call) hasTopics(cat *catalog.Catalog) bool {
	return cat.Vhost(c.vhost()) != nil && len(cat.Vhost(c.vhost()).Topics(c.names["user"])) > 0
}

func putTopicPermission(c *call, body schema.TopicPermission) (any, error) {
	body.User, body.Vhost = c.names["user"], c.vhost()
	record, err := definitions.ReadTopicPermission(&body)
	if err != nil {
		return nil, badRequest(err)
	}
	return c.store(catalog.Command{PermitTopic: record}, errNoAccess, c.hasTopics)
}

func deleteTopicPermissions(c *call) (any, error) {
	command := &catalog.RevokeTopics{Access: c.access()}
	if exchange, named := c.names["exchange"]; named {
		command.Exchange = &exchange
	}
	return c.remove(catalog.Command{RevokeTopics: command}, c.hasTopics)
}
