package growth_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s *stage) consumeAll(body string) *client.Channel {
	channel := client.Open(s, s.node.URL())
	consumers := make([]*client.Consumer, s.count)
	for number := range consumers {
		consumers[number] = channel.SubscribeWith(client.Subscription{Queue: name(number), Tag: name(number)})
	}
	for _, consumer := range consumers {
		consumer.Expect(body)
	}
	return channel
}

func (s *stage) deleteAll() {
	s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
		return client.Failure(channel.QueueDelete(name, false, false, false))
	})
	s.channel.Connection.ExpectNoQueue(name(0))
}

func manyQueues(s *stage) {
	s.start()
	s.step("declare", func() { s.declare(nil) })
	s.step("bind", func() { s.bind("amq.fanout") })
	s.step("publish to all", func() { s.channel.Send("amq.fanout", "", "news") })
	s.list("queues", s.count)
	s.request("export", http.MethodGet, "/api/definitions", "")
	s.request("scrape each", http.MethodGet, "/metrics/per-object", "")
	s.request("set a policy", http.MethodPut, "/api/policies/%2F/all", `{"pattern":"","definition":{"max-length":9}}`)
	s.restart()
	var consuming *client.Channel
	s.step("consume all on one channel", func() { consuming = s.consumeAll("news") })
	s.step("cancel half", func() {
		for number := range s.count / 2 {
			harness.Check(s, consuming.Cancel(name(number), false))
		}
	})
	s.step("close that channel", func() { harness.Check(s, consuming.Close()) })
	s.channel.ExpectReady(name(0), 1)
	s.step("delete", s.deleteAll)
}

func manyExclusiveQueues(s *stage) {
	s.start()
	owner := client.Dial(s, s.node.URL())
	s.step("declare and bind", func() {
		s.each(owner, func(channel *amqp091.Channel, name string) error {
			if _, err := channel.QueueDeclare(name, false, false, true, false, nil); err != nil {
				return err
			}
			return channel.QueueBind(name, "", "amq.fanout", false, nil)
		})
	})
	s.step("close their connection", func() { harness.Check(s, owner.Close()) })
	s.channel.Connection.ExpectNoQueue(name(0))
}

func manyReplicatedQueues(s *stage) {
	cluster := harness.StartCluster(s, 3)
	s.use(cluster.Nodes[0])
	s.step("declare", func() { s.declare(amqp091.Table{"x-replication-factor": 2}) })
	s.step("bind", func() { s.bind("amq.fanout") })
	s.step("publish to all", func() { s.channel.Send("amq.fanout", "", "news") })
	s.step("consume all on one channel", func() { s.consumeAll("news") })
	s.step("stop a node", cluster.Nodes[1].Stop)
	s.step("publish to all again", func() { s.channel.Send("amq.fanout", "", "more") })
	s.step("delete", s.deleteAll)
}

func manyBindings(s *stage) {
	s.start()
	s.declare(nil)
	for _, kind := range []string{"direct", "fanout", "topic", "headers", "x-consistent-hash"} {
		exchange := s.channel.DeclareExchange(client.Exchange{Name: "x", Type: kind})
		s.step("bind to "+kind, func() { s.bind(exchange) })
		s.step("delete "+kind, func() { harness.Check(s, s.channel.ExchangeDelete(exchange, false, false)) })
	}
	s.bind("amq.direct")
	s.list("bindings", 2*s.count)
	s.step("unbind", func() {
		s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
			return channel.QueueUnbind(name, "1", "amq.direct", nil)
		})
	})
	s.channel.Send("amq.direct", "1", "unroutable")
	s.channel.ExpectReady(name(0), 0)
}

func manyExchanges(s *stage) {
	s.start()
	queue := s.channel.Declare(client.Queue{Name: "end", Durable: true})
	s.step("declare and bind", func() {
		s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
			if err := channel.ExchangeDeclare(name, "fanout", true, true, false, false, nil); err != nil {
				return err
			} else if err := channel.ExchangeBind(name, "", "amq.fanout", false, nil); err != nil {
				return err
			}
			return channel.QueueBind(queue, "", name, false, nil)
		})
	})
	s.step("publish through all", func() { s.channel.Send("amq.fanout", "", client.Numbers(0, 10)...) })
	s.channel.ExpectReady(queue, 10)
	s.list("exchanges", s.count)
	s.step("delete their queue", func() { harness.Check(s, client.Failure(s.channel.QueueDelete(queue, false, false, false))) })
	s.channel.Connection.AwaitNoExchange(name(0))
}

func manyVhosts(s *stage) {
	s.start()
	count := s.count / 10
	entries := func(format string) string {
		all := make([]string, count)
		for number := range all {
			all[number] = fmt.Sprintf(format, name(number))
		}
		return strings.Join(all, ",")
	}
	s.request("import", http.MethodPost, "/api/definitions", fmt.Sprintf(`{"vhosts":[%s],"users":[%s],"permissions":[%s],"policies":[%s],"queues":[%s]}`,
		entries(`{"name":%q}`), entries(`{"name":%q,"password_hash":"","tags":[]}`),
		entries(`{"user":%[1]q,"vhost":%[1]q,"configure":".*","write":".*","read":".*"}`),
		entries(`{"vhost":%q,"name":"p","pattern":".*","definition":{"max-length":9}}`), entries(`{"vhost":%q,"name":"q","durable":true}`)))
	for _, what := range []string{"vhosts", "users", "permissions", "policies", "queues", "exchanges"} {
		s.list(what, count)
	}
	s.request("export", http.MethodGet, "/api/definitions", "")
	s.restart()
}
