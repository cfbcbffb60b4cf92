package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	routing "github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/gateway"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	maxPeekCount, maxSendBackCount = 100, 100_000
	// sendBackTime leaves the last letter the time to be confirmed within the request's.
	sendBackTime = 15 * time.Second
	// maxBriefNames is the length of a brief status's lists.
	maxBriefNames = 10
)

func clusterStatus(c *call) (any, error) {
	s, err := c.Reporter.Status(c.ctx)
	if err == nil && c.asks("brief") {
		s.QueuesDown, s.QueuesBelowMinimum = brief(s.QueuesDown), brief(s.QueuesBelowMinimum)
		for i := range s.NodesDrained {
			s.NodesDrained[i].Queues = brief(s.NodesDrained[i].Queues)
		}
	}
	return s, err
}

func brief[T any](names []T) []T { return names[:min(len(names), maxBriefNames)] }

func events(c *call) (any, error) {
	all, err := c.Reporter.Events()
	return list(c, all, err)
}

func findQueues(c *call) (any, error) {
	page, size, err := c.paging("1")
	if err != nil {
		return nil, err
	}
	vhost := c.query.Get("vhost")
	return c.Reporter.FindQueues(c.ctx, report.Search{
		Sees: func(v *catalog.Vhost) bool { return c.sees(v) && (vhost == "" || vhost == v.Name) },
		Name: c.query.Get("name"), Node: c.query.Get("node"), Sort: cmp.Or(c.query.Get("sort"), "name"), Reverse: c.asks("sort_reverse"),
		Page: page, PageSize: size,
	})
}

// tryRoute names the queues that a message would reach, and sends none.
func tryRoute(c *call) (any, error) {
	var body schema.Trial
	if err := decodeExactly(c, &body); err != nil {
		return nil, err
	}
	headers, err := definitions.Table(body.Headers)
	if err := cmp.Or(err, definitions.CheckLength("the routing key", body.Key)); err != nil {
		return nil, badRequest(err)
	}
	m := &routing.Message{Key: []byte(body.Key), Headers: headers, Properties: (&message.Properties{Headers: headers}).Append(nil)}
	var tooCostly error
	reached, err := read(c, func(cat *catalog.Catalog) ([]schema.QueueName, bool) {
		vhost := cat.Vhost(c.vhost())
		if vhost == nil || !c.hasExchange(vhost) {
			return nil, false
		}
		names := []schema.QueueName{}
		var queues []ident.Queue
		queues, tooCostly = c.Gateway.Router.Route(vhost, vhost.Exchange(exchangeName(c.name())), m)
		for _, id := range queues {
			names = append(names, schema.QueueName{Name: cat.Queue(id).Name, Vhost: vhost.Name})
		}
		return names, true
	})
	if tooCostly != nil {
		return nil, badRequest(tooCostly)
	}
	return reached, err
}

// counting lends a channel, and the count in the body.
func (c *call) counting(limit int, use func(*gateway.Direct, int) error) error {
	var body schema.Count
	if err := decodeExactly(c, &body); err != nil {
		return err
	} else if body.Count < 1 || body.Count > limit {
		return report.Refusal(fmt.Sprintf("'count' must be from 1 to %d", limit))
	}
	err := c.onChannel(false, func(channel *gateway.Direct) error { return use(channel, body.Count) })
	if refusal, refused := errors.AsType[*codec.Error](err); refused && refusal.Code == codec.AccessRefused {
		return notAuthorised(refusal.Error())
	}
	return err
}

func peek(c *call) (any, error) {
	messages := []schema.Message{}
	err := c.counting(maxPeekCount, func(channel *gateway.Direct, count int) error {
		glimpses, err := channel.Peek(c.name(), count)
		for _, glimpse := range glimpses {
			exchange, key, properties, body := glimpse.Open()
			if len(body) < glimpse.Size {
				body = wholeCharacters(body)
			}
			got := &codec.BasicGetOk{Exchange: string(exchange), RoutingKey: string(key), Redelivered: glimpse.Redelivered}
			described := (&getRequest{}).describe(got, gateway.Content{Properties: properties, Body: body})
			described.Size = glimpse.Size
			messages = append(messages, described)
		}
		return err
	})
	return messages, err
}

// wholeCharacters keeps a text that was cut within a character from being taken for binary.
func wholeCharacters(cut []byte) []byte {
	for end := len(cut); end > max(len(cut)-utf8.UTFMax, 0); end-- {
		if utf8.Valid(cut[:end]) {
			return cut[:end]
		}
	}
	return cut
}

func sendBack(c *call) (any, error) {
	ctx, cancel := context.WithTimeout(c.ctx, sendBackTime)
	defer cancel()
	var answer schema.SentBack
	err := c.counting(maxSendBackCount, func(channel *gateway.Direct, count int) (err error) {
		answer.Sent, answer.Left, err = channel.SendBack(ctx, c.name(), count)
		return err
	})
	if err != nil && answer.Sent > 0 {
		err = errors.New(english.Plural(answer.Sent, "message", "") + " went back before this: " + err.Error())
	}
	return answer, err
}
