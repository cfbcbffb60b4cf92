package operator

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// maxUnrecorded bounds the logouts that wait for the catalog.
	maxUnrecorded = 4096
	logoutPause   = time.Second
)

var (
	errTooManyLogouts = errors.New("too many logouts are waiting for the cluster")
	errLogoutWaits    = errors.New("the other nodes hear of it once a majority answers")
	errLogoutUnspoken = errors.New("the other nodes hear of it once all are upgraded")
)

// LogOut ends a login here at once, and returns nil once it has ended on every node in touch.
// If the context ends first, the node goes on trying.
func (o *Operator) LogOut(ctx context.Context, logout catalog.Logout) error {
	err, recorded := report.ErrUnavailable, make(chan struct{})
	o.loop.Do(func() {
		if len(o.unrecorded) >= maxUnrecorded {
			err = errTooManyLogouts
			return
		}
		if err = nil; o.options.Catalog.Spoken() < 2 {
			err = errLogoutUnspoken
		}
		o.unrecorded[logout] = true
		o.record(logout, recorded)
	})
	if err != nil {
		return err
	}
	select {
	case <-recorded:
		return nil
	case <-ctx.Done():
		return errLogoutWaits
	}
}

// record outlasts the node's boot, which Insist does not.
func (o *Operator) record(logout catalog.Logout, recorded chan<- struct{}) {
	o.options.Consensus.Propose(catalog.Command{Since: 2, Logout: &logout}, func(outcome catalog.Outcome) {
		if outcome != catalog.Done {
			o.loop.After(logoutPause, func() { o.record(logout, recorded) })
			return
		}
		delete(o.unrecorded, logout)
		close(recorded)
	})
}

// LoggedIn returns the user of a login, or nil if that has ended.
func (o *Operator) LoggedIn(name string, login catalog.Login) (user *catalog.User, err error) {
	err = o.Read(func(c *catalog.Catalog) {
		if found := c.User(name); found != nil && found.LoggedIn(login) && !o.unrecorded[catalog.Logout{User: name, Login: login}] {
			user = found
		}
	})
	return user, err
}
