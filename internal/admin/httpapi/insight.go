package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	routing "github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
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

func events(c *call) ([]schema.Event, error) { return c.Reporter.Events() }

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
func tryRoute(c *call, body schema.Trial) (any, error) {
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
		queues, tooCostly = c.Broker.Router.Route(vhost, vhost.Exchange(exchangeName(c.name())), m)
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

// counting lends a session for a count of messages that is within a limit.
func (c *call) counting(count, limit int, use func(*session) error) error {
	if count < 1 || count > limit {
		return report.Refusal(fmt.Sprintf("'count' must be from 1 to %d", limit))
	}
	return forbidden(c.inSession(false, use))
}

func peek(c *call, options schema.Peek) (_ any, err error) {
	messages, look := []schema.Message{}, broker.Peek{Queue: c.name(), Count: options.Count}
	if options.From != "" {
		if look.From, err = topology.ParsePlace(options.From, time.Now()); err != nil {
			return nil, badRequest(err)
		}
	}
	err = c.counting(options.Count, maxPeekCount, func(s *session) error {
		glimpses, err := request(s, look, nil)
		for _, glimpse := range glimpses {
			var shown getRequest
			if _, _, _, body := glimpse.Open(); len(body) < glimpse.Size {
				shown.Truncate = new(schema.Number(len(wholeCharacters(body))))
			}
			described := shown.describe(broker.Run{Messages: glimpse.Message, Redelivered: glimpse.Redelivered})
			if described.Size, described.Offset = glimpse.Size, glimpse.Offset; glimpse.Offset != nil {
				described.Appended = time.UnixMilli(glimpse.Appended()).UTC()
			}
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

func sendBack(c *call, options schema.Count) (any, error) {
	var answer schema.SentBack
	moving := &broker.SendBack{Queue: c.name(), Count: options.Count, Within: sendBackTime}
	err := c.counting(options.Count, maxSendBackCount, func(s *session) (err error) {
		answer.Left, err = request(s, moving, nil)
		return err
	})
	c.Loop.Do(func() { answer.Sent = moving.Sent }) // after an error, the last letter may still be on its way
	if err != nil && answer.Sent > 0 {
		err = errors.New(english.Plural(answer.Sent, "message", "") + " went back before this: " + err.Error())
	}
	return answer, err
}
