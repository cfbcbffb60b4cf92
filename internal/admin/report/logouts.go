package report

import (
	"context"
	"errors"
	"time"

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
func (r *Reporter) LogOut(ctx context.Context, logout catalog.Logout) error {
	err, recorded := ErrUnavailable, make(chan struct{})
	r.loop.Do(func() {
		if len(r.unrecorded) >= maxUnrecorded {
			err = errTooManyLogouts
			return
		}
		if err = nil; r.options.Catalog.Spoken() < 2 {
			err = errLogoutUnspoken
		}
		if r.unrecorded == nil {
			r.unrecorded = map[catalog.Logout]bool{}
		}
		r.unrecorded[logout] = true
		r.record(logout, recorded)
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
func (r *Reporter) record(logout catalog.Logout, recorded chan<- struct{}) {
	r.options.Consensus.Propose(catalog.Command{Since: 2, Logout: &logout}, func(outcome catalog.Outcome) {
		if outcome != catalog.Done {
			r.loop.After(logoutPause, func() { r.record(logout, recorded) })
			return
		}
		delete(r.unrecorded, logout)
		close(recorded)
	})
}

// LoggedIn returns the user of a login, or nil if that has ended.
func (r *Reporter) LoggedIn(name string, login catalog.Login) (user *catalog.User, err error) {
	err = r.Read(func(c *catalog.Catalog) {
		if found := c.User(name); found != nil && found.LoggedIn(login) && !r.unrecorded[catalog.Logout{User: name, Login: login}] {
			user = found
		}
	})
	return user, err
}
