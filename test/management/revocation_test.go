package management_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// inOwnVhost is begin for a test with nodes of its own.
func (c caller) inOwnVhost() caller {
	c.vhost = "own"
	c.create("/api/vhosts/$v", "")
	return c
}

func TestAConsumerEndsWithItsPermission(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 2).Nodes
	admin := guestOf(t, nodes[0]).inOwnVhost()
	admin.broker.http.Host = nodes[1].HTTPAddress
	user, publisher := admin.member("user", ""), admin.declare("kept", "lost")
	channel := user.open()
	kept, lost := channel.Subscribe("kept"), channel.Subscribe("lost")
	publisher.Send("", "lost", "held")
	held := lost.Expect("held")[0]

	admin.update("/api/permissions/$v/$v-user", `{"configure":".*","write":".*","read":"^kept$"}`)
	publisher.Send("", "lost", "secret")
	lost.ExpectCancel()
	harness.Check(t, held.Ack(false))
	publisher.Send("", "kept", "still allowed")
	harness.Check(t, kept.Expect("still allowed")[0].Ack(false))

	admin.remove("/api/permissions/$v/$v-user")
	publisher.Send("", "kept", "secret")
	kept.ExpectCancel()
	channel.Connection.Finish()
	publisher.ExpectContents("lost", "secret")
	publisher.ExpectContents("kept", "secret")
}

func TestAClientThatCannotBeToldOfACancelLosesItsChannel(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t)).inOwnVhost()
	admin.declare("q")
	c := wire.Dial(t, admin.member("user", "").amqpURL())
	c.Greet()
	credentials := c.Credentials()
	credentials.ClientProperties = nil
	wire.Call[*codec.ConnectionTune](c, 0, credentials)
	c.Send(0, &codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax})
	wire.Call[*codec.ConnectionOpenOk](c, 0, &codec.ConnectionOpen{VirtualHost: admin.vhost})
	c.OpenChannel(1)
	wire.Call[*codec.BasicConsumeOk](c, 1, &codec.BasicConsume{Queue: "q"})
	admin.remove("/api/permissions/$v/$v-user")
	c.ExpectChannelClose(1, codec.AccessRefused, "read access to queue 'q' in vhost 'own' refused for user 'own-user'")
	c.OpenChannel(1)
}

func TestARefusalNamesThePermissionThatIsMissing(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node).inOwnVhost()
	admin.declare("q")
	expectCause := func(cause string) {
		t.Helper()
		refusal := `{"reason":"…` + cause + `…"}`
		admin.expect("DELETE /api/queues/$v/q/contents", "", 401, refusal)
		admin.expect("POST /api/warren/queues/$v/q/peek", `{"count":1}`, 401, refusal)
		expectCtl(t, node, "purge_queue -p own q", 1, "…"+cause+"…")
	}
	admin.update("/api/permissions/$v/guest", `{"configure":"","write":"","read":""}`)
	expectCause("read access to queue 'q' in vhost 'own' refused for user 'guest'")
	admin.remove("/api/permissions/$v/guest")
	expectCause("user 'guest' has no permissions in vhost 'own'")
}

func TestAPassiveDeclareNeedsAnyOneRight(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t)).inOwnVhost()
	admin.declare("it").DeclareExchange(client.Exchange{Name: "it", Type: "direct"})
	user := admin.member("user", "")
	permit := func(configure, write, read string) {
		admin.update("/api/permissions/$v/$v-user", fmt.Sprintf(`{"configure":%q,"write":%q,"read":%q}`, configure, write, read))
	}
	for _, patterns := range [][3]string{{"^it$", "", ""}, {"", "^it$", ""}, {"", "", "^it$"}} {
		permit(patterns[0], patterns[1], patterns[2])
		channel := user.open()
		harness.Check(t, channel.TryInspect("it"))
		harness.Check(t, channel.TryInspectExchange("it"))
	}
	permit("^other$", "^other$", "^other$")
	for _, name := range []string{"it", "missing"} {
		channel := user.open()
		user.expectRefusal(channel, channel.TryInspect(name), "configure", "queue '"+name+"'")
		channel = user.open()
		user.expectRefusal(channel, channel.TryInspectExchange(name), "configure", "exchange '"+name+"'")
	}
}
