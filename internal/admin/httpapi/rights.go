package httpapi

import (
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A right is the least that a route needs. A member has permissions on the vhost in the path, whatever their patterns.
type right uint8

const (
	administrator right = iota
	monitor
	policymaker
	// memberPolicymaker and member also admit administrators, and memberOrMonitor those who monitor.
	memberPolicymaker
	member
	memberOrMonitor
	// manager is any user whose tags admit to the API.
	manager
	anyone
)

func notAuthorised(reason string) failure {
	return failure{http.StatusUnauthorized, "not_authorised", reason}
}

func accessRefused(cause string) failure { return notAuthorised(schema.AccessRefused + cause) }

func noPermissions(user, vhost string) string {
	return fmt.Sprintf("user '%s' has no permissions in vhost '%s', which even an administrator needs for this", user, vhost)
}

var (
	errNotAdministrator = notAuthorised("Not administrator user")
	errNotYours         = notAuthorised("User not authorised to access object")
)

func (c *call) administers() bool { return c.user.Is(catalog.Administrator) }

func (c *call) monitors() bool { return c.user.Is(catalog.Administrator, catalog.Monitoring) }

// sees reports whether the lists show the user a vhost's contents.
func (c *call) sees(vhost *catalog.Vhost) bool {
	return c.administers() || vhost.Permission(c.user.Name) != nil
}

func (c *call) authorise(needs right) error {
	makesPolicy := c.user.Is(catalog.Administrator, catalog.Policymaker)
	switch {
	case !c.user.Is(catalog.Administrator, catalog.Monitoring, catalog.Policymaker, catalog.Management):
		return notAuthorised("Not management user")
	case needs == administrator && !c.administers():
		return errNotAdministrator
	case needs == monitor && !c.monitors():
		return notAuthorised("Not monitor user")
	case needs == policymaker && !makesPolicy:
		return errNotYours
	case needs != memberPolicymaker && needs != member && needs != memberOrMonitor:
		return nil
	}
	var found, sees bool
	if err := c.Reporter.Read(func(cat *catalog.Catalog) {
		vhost := cat.Vhost(c.vhost())
		found, sees = vhost != nil, vhost != nil && c.sees(vhost)
	}); err != nil {
		return err
	}
	switch method := c.request.Method; {
	case !found && (method == http.MethodPut || method == http.MethodPost):
		return errNoVhost
	case !found:
		return report.ErrNotFound
	case needs == memberPolicymaker && (!sees || !makesPolicy):
		return errNotYours
	case !sees && (needs != memberOrMonitor || !c.monitors()):
		return notAuthorised("User not authorised to access virtual host")
	default:
		return nil
	}
}
