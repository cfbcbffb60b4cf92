package httpapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func (c *call) knowsOf(vhost *catalog.Vhost) bool { return c.monitors() || c.sees(vhost) }

// vhostNames returns the set of those that a filter picks.
func (c *call) vhostNames(picks func(*catalog.Vhost) bool) (map[string]bool, error) {
	names := map[string]bool{}
	return names, c.Reporter.Read(func(cat *catalog.Catalog) {
		for _, vhost := range cat.Vhosts() {
			names[vhost.Name] = picks(vhost)
		}
	})
}

func vhosts(c *call) ([]schema.VhostStatus, error) { return c.Reporter.Vhosts(c.ctx, c.knowsOf) }

func vhost(c *call) ([]schema.VhostStatus, error) {
	return c.Reporter.Vhosts(c.ctx, func(vhost *catalog.Vhost) bool { return vhost.Name == c.name() })
}

// vhostRecord returns nil for a vhost that does not exist.
func (c *call) vhostRecord(cat *catalog.Catalog) *catalog.VhostRecord {
	if vhost := cat.Vhost(c.name()); vhost != nil {
		return vhost.VhostRecord
	}
	return nil
}

// putVhost gives a vhost's creator full permissions on it.
func putVhost(c *call, body schema.Vhost) (any, error) {
	body.Name = c.name()
	record, vhostErr := definitions.ReadVhost(&body)
	limits, err := definitions.LimitCommands("", body.Name, body.Limits)
	if err := cmp.Or(vhostErr, err); err != nil {
		return nil, badRequest(err)
	}
	var existed bool
	if err = c.replace(func(cat *catalog.Catalog) ([]catalog.Command, error) {
		old, next := c.vhostRecord(cat), *record
		commands := []catalog.Command{{PutVhost: &next}}
		if existed = old != nil; existed {
			next.Protected = next.Protected || old.Protected
		} else {
			all := new(".*")
			permission, _ := definitions.ReadPermission(&schema.Permission{User: c.user.Name, Vhost: next.Name, Configure: all, Write: all, Read: all}) // these are valid
			commands = append(commands, catalog.Command{Permit: permission})
		}
		return commands, c.checkConditions(entityTag(old, definitions.Vhost))
	}); err == nil {
		_, err = c.Operator.Propose(c.ctx, limits...)
	}
	return put(existed), err
}

func deleteVhost(c *call) (any, error) {
	if err := c.require(func(cat *catalog.Catalog) bool { return c.vhostRecord(cat) != nil }); err != nil {
		return nil, err
	}
	protected := failure{http.StatusPreconditionFailed, "precondition_failed", fmt.Sprintf("Refusing to delete virtual host '%s' because it is protected from deletion", c.name())}
	return noContent, c.change(catalog.Command{DeleteVhost: c.name()}, protected)
}

func protectVhost(c *call) (any, error) {
	return noContent, c.replace(func(cat *catalog.Catalog) ([]catalog.Command, error) {
		old := c.vhostRecord(cat)
		if old == nil {
			return nil, report.ErrNotFound
		}
		record := *old
		record.Protected = c.request.Method == http.MethodPost
		return []catalog.Command{{PutVhost: &record}}, nil
	})
}

func vhostLimits(c *call) ([]schema.Limits, error) {
	return read(c, func(cat *catalog.Catalog) (all []schema.Limits, _ bool) {
		for _, vhost := range cat.Vhosts() {
			if len(vhost.Limits) > 0 && c.knowsOf(vhost) && (c.vhost() == "" || c.vhost() == vhost.Name) {
				all = append(all, schema.Limits{Vhost: vhost.Name, Value: definitions.Limits(vhost.Limits)})
			}
		}
		return all, true
	})
}
