package httpapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/broker"
)

// listed picks the connections that the path names. A user who does not monitor sees only the user's own.
func (c *call) listed() (report.Filter, error) {
	filter := report.Filter{User: c.names["user"], Vhost: c.vhost()}
	if c.monitors() {
		return filter, nil
	} else if filter.User != "" && filter.User != c.user.Name {
		return filter, errNotYours
	}
	filter.User = c.user.Name
	return filter, nil
}

func connections(c *call) ([]schema.Connection, error) {
	filter, err := c.listed()
	if err != nil {
		return nil, err
	}
	return c.Reporter.Connections(c.ctx, filter)
}

func channels(c *call) ([]*schema.Channel, error) {
	filter, _ := c.listed() // the path names no user
	return c.Reporter.Channels(c.ctx, filter, false)
}

func consumers(c *call) ([]schema.Consumer, error) {
	if err := c.require(c.hasVhost); err != nil {
		return nil, err
	}
	filter, _ := c.listed() // the path names no user
	return c.Reporter.Consumers(c.ctx, filter)
}

func (c *call) mayWatch(user string) error {
	if !c.monitors() && user != c.user.Name {
		return errNotYours
	}
	return nil
}

func connection(c *call) ([]schema.Connection, error) {
	found, err := c.Reporter.Connections(c.ctx, report.Filter{Name: c.name()})
	if len(found) > 0 {
		err = c.mayWatch(found[0].User)
	}
	return found, err
}

func channelsOfConnection(c *call) ([]*schema.Channel, error) {
	connections, all, err := c.Reporter.ChannelsOf(c.ctx, c.name())
	if len(connections) == 0 {
		return nil, cmp.Or(err, report.ErrNotFound)
	}
	return all, c.mayWatch(connections[0].User)
}

func sessionsOfConnection(c *call) ([]schema.Session, error) {
	connections, all, err := c.Reporter.SessionsOf(c.ctx, c.name())
	if len(connections) == 0 {
		return nil, cmp.Or(err, report.ErrNotFound)
	} else if err = c.mayWatch(connections[0].User); err == nil && connections[0].Protocol != broker.AMQP10 {
		err = report.Refusal("connection does not use AMQP 1.0")
	}
	return all, err
}

func channel(c *call) ([]*schema.Channel, error) {
	name, _, _ := strings.Cut(c.name(), " (")
	found, err := c.Reporter.Channels(c.ctx, report.Filter{Name: cmp.Or(name, c.name())}, true)
	if found = slices.DeleteFunc(found, func(ch *schema.Channel) bool { return ch.Name != c.name() }); len(found) > 0 {
		err = c.mayWatch(found[0].User)
	}
	return found, err
}

// closeConnections closes one connection, or all of a user's. Only an administrator may close another user's.
func closeConnections(c *call) (any, error) {
	filter, onlyOf := report.Filter{Name: c.name(), User: c.names["user"]}, c.user.Name
	if c.administers() {
		onlyOf = ""
	} else if filter.User != "" && filter.User != onlyOf {
		return nil, errNotYours
	}
	found, err := c.Operator.Disconnect(c.ctx, filter, cmp.Or(c.request.Header.Get("X-Reason"), "Closed via management plugin"), onlyOf)
	switch {
	case err != nil || filter.Name == "":
	case len(found) == 0:
		err = report.ErrNotFound
	case onlyOf != "" && found[0].User != onlyOf:
		err = errNotYours
	}
	return noContent, err
}
