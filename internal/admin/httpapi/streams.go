package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/broker"
)

// streamClients picks the connections that the path names, of which there must be one if it names one.
func (c *call) streamClients() (report.Filter, error) {
	filter, _ := c.listed() // the path names no user
	filter.Name, filter.Protocol = c.names["connection"], broker.StreamProtocol
	if err := c.require(c.hasVhost); err != nil || filter.Name == "" {
		return filter, err
	}
	found, err := c.Reporter.Connections(c.ctx, filter)
	if len(found) == 0 {
		err = cmp.Or(err, report.ErrNotFound)
	}
	return filter, err
}

func streamConnections(c *call) ([]schema.Connection, error) {
	filter, err := c.streamClients()
	if err != nil {
		return nil, err
	}
	return c.Reporter.Connections(c.ctx, filter)
}

func closeStreamConnection(c *call) (any, error) {
	filter, err := c.streamClients()
	if err != nil {
		return nil, err
	}
	c.names["name"] = filter.Name
	return closeConnections(c)
}

func streamConsumers(c *call) ([]schema.StreamConsumer, error) {
	filter, err := c.streamClients()
	if err != nil {
		return nil, err
	}
	return c.Reporter.StreamConsumers(c.ctx, filter)
}

func streamPublishers(c *call) ([]schema.StreamPublisher, error) {
	filter, err := c.streamClients()
	if err == nil && c.name() != "" {
		err = c.require(c.inVhost(c.hasQueue))
	}
	if err != nil {
		return nil, err
	}
	all, err := c.Reporter.StreamPublishers(c.ctx, filter)
	return slices.DeleteFunc(all, func(p schema.StreamPublisher) bool { return c.name() != "" && p.Queue.Name != c.name() }), err
}

func tracking(c *call) (any, error) {
	// A seek for no place checks the user's right to read.
	if err := c.inSession(false, func(s *session) error {
		_, err := request(s, broker.Seek{Stream: c.name()}, nil)
		return err
	}); err != nil {
		return nil, forbidden(err)
	}
	found, err := c.Reporter.Tracking(c.ctx, c.vhost(), c.name())
	if kind := c.query.Get("type"); err == nil && kind == "offset" {
		found.Writers = nil
	} else if err == nil && kind == "writer" {
		found.Offsets = nil
	}
	return found, err
}

func putSuperStream(c *call, body schema.SuperStream) (_ any, err error) {
	create := broker.CreateSuperStream{Name: c.name()}
	switch {
	case (body.Partitions == nil) == (body.BindingKeys == nil):
		return nil, report.Refusal("give either 'partitions' or 'binding-keys'")
	case body.BindingKeys != nil:
		for key := range strings.SplitSeq(*body.BindingKeys, ",") {
			if key = strings.TrimSpace(key); key != "" {
				create.Keys = append(create.Keys, key)
			}
		}
	case *body.Partitions < 1 || *body.Partitions > broker.MaxPartitions:
		return nil, report.Refusal(fmt.Sprintf("'partitions' must be from 1 to %d", broker.MaxPartitions))
	default:
		for i := range int(*body.Partitions) {
			create.Keys = append(create.Keys, strconv.Itoa(i))
		}
	}
	create.Streams = definitions.Each(create.Keys, func(key string) string { return create.Name + "-" + key })
	if create.Arguments, err = definitions.Table(body.Arguments); err != nil {
		return nil, badRequest(err)
	}
	err = c.inSession(false, func(s *session) error {
		_, err := request(s, create, nil)
		return err
	})
	if errors.Is(err, broker.ErrExists) {
		return nil, report.Refusal("the super stream, or one of its streams, exists already")
	}
	return noContent, forbidden(err)
}
