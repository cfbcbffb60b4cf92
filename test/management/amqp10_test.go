package management_test

import (
	"fmt"
	"net/url"
	"testing"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (c caller) tryLinks() (*client.Session, error) {
	return client.TryBegin(c.t, c.amqpURL(), &amqp10.ConnOptions{HostName: "vhost:" + c.vhost, ContainerID: "shop"})
}

func (c caller) links() *client.Session {
	c.t.Helper()
	session, err := c.tryLinks()
	harness.Check(c.t, err)
	return session
}

func (s suite) AMQP10LinksNeedTheirPermissions(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "")
	admin.declare("open", "closed")
	admin.update("/api/permissions/$v/$v-user", `{"configure":"","write":"^amq\\.topic$","read":"^open$"}`)
	admin.create("/api/topic-permissions/$v/$v-user", `{"exchange":"amq.topic","write":"^out$","read":".*"}`)
	user.links().Receiver("/queues/open", nil)
	receive := func(address string, options *amqp10.ReceiverOptions) error {
		session := user.links()
		return client.Failure(session.NewReceiver(session.Context, address, options))
	}
	send := func(address, to string) error {
		session, m := user.links(), client.Durable("")
		m.Properties = &amqp10.MessageProperties{To: &to}
		sender, err := session.NewSender(session.Context, address, nil)
		if err != nil {
			return err
		}
		return sender.Send(session.Context, m, nil)
	}
	harness.Check(t, send("", "/exchanges/amq.topic/out"))
	for why, err := range map[string]error{
		"read access to queue 'closed'":          receive("/queues/closed", nil),
		"configure access to queue":              receive("", &amqp10.ReceiverOptions{DynamicAddress: true, SourceCapabilities: []string{"temporary-queue"}}),
		"write access to exchange 'amq.direct'":  send("/exchanges/amq.direct/key", ""),
		"write access to exchange 'amq.default'": send("/queues/open", ""),
		"write access to exchange 'amq.fanout'":  send("", "/exchanges/amq.fanout"),
		"write access to topic 'in'":             send("", "/exchanges/amq.topic/in"),
	} {
		client.ExpectCondition(t, err, amqp10.ErrCondUnauthorizedAccess, admin.expand(why+"… in vhost '$v' refused for user '$v-user'"))
	}
}

func (s suite) AMQP10LoginsNeedAPasswordAVhostAndRoom(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "")
	admin.update("/api/vhost-limits/$v/max-connections", `{"value":1}`)
	user.links()
	admin.await("/api/vhosts/$v/connections", `[{"state":"running"}]`)
	for who, refused := range map[string]caller{
		"a wrong password": admin.as("$v-user", "wrong"), "a stranger": admin.stranger("stranger", ""), "a missing vhost": user.in("$v-missing"), "one too many": user,
	} {
		harness.Equal(t, who+" is refused", client.Failure(refused.tryLinks()) != nil, true)
	}
}

func (s suite) AMQP10SessionsAndLinksAreShown(t *testing.T) {
	admin := s.begin(t)
	admin.create("/api/queues/$v/q", `{"durable":true}`)
	session := admin.links()
	session.Sender("/queues/q", &amqp10.SenderOptions{Name: "in"}).StoreBodies("a")
	receiver := session.Receiver("/queues/q", &amqp10.ReceiverOptions{Name: "out", Credit: 7})
	receiver.Expect("a")
	admin.await("/api/vhosts/$v/connections", `[{"protocol":"AMQP 1-0","container_id":"shop","vhost":"$v","auth_mechanism":"PLAIN"}]`)
	path := "/api/connections/" + url.PathEscape(admin.column("/api/vhosts/$v/connections", "name")[0])
	admin.await(path+"/sessions", `[{"channel_number":0,"outgoing_unsettled_deliveries":1,
		"incoming_links":[{"link_name":"in","target_address":"/queues/q","delivery_count":1,"unconfirmed_messages":0,"credit":"<positive>"}],
		"outgoing_links":[{"link_name":"out","source_address":"/queues/q","queue_name":"q","delivery_count":1,"credit":6,"send_settled":false}]}]`)
	admin.await("/api/queues/$v/q", `{"consumers":1,"messages_unacknowledged":1}`)

	admin.remove(path)
	harness.Match(t, "the link's end", fmt.Sprint(client.Failure(receiver.Receive(session.Context, nil))), "…Connection forced: …Closed via management plugin…")
	admin.await("/api/queues/$v/q", `{"consumers":0,"messages_ready":1}`)
}

func TestMetricsAndLimitsCountAMQP10(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node).inOwnVhost()
	admin.declare("q").Connection.Finish()
	user := admin.member("user", "")
	admin.update("/api/user-limits/$v-user/max-channels", `{"value":1}`)
	session := user.links()
	session.Sender("/queues/q", nil).StoreBodies("a", "b")
	receiver := session.Receiver("/queues/q", nil)
	receiver.Take("a", "b")
	node.AwaitSamples("/metrics", harness.Samples{
		`rabbitmq_global_messages_received_total{protocol="amqp10"}`:  2,
		`rabbitmq_global_messages_received_total{protocol="amqp091"}`: 0,
		`rabbitmq_global_consumers{protocol="amqp10"}`:                1,
		"rabbitmq_channels": 1,
	})

	admin.update("/api/permissions/$v/$v-user", `{"configure":".*","write":".*","read":""}`)
	client.ExpectCondition(t, client.Failure(receiver.Receive(session.Context, nil)), amqp10.ErrCondUnauthorizedAccess, "read access to queue 'q'…")

	admin.update("/api/user-limits/$v-user/max-channels", `{"value":0}`)
	session = user.links()
	harness.Match(t, "a session beyond the limit", fmt.Sprint(client.Failure(session.NewSender(session.Context, "", nil))), "…maximum allowed…")
}
