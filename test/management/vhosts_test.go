package management_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/wire"
)

// expectNotAllowed requires that connection.open is refused, with a text that amqp091-go would hide.
func (c caller) expectNotAllowed(text string) {
	c.t.Helper()
	connection := wire.Dial(c.t, c.amqpURL())
	connection.Login()
	connection.Send(0, &codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax}, &codec.ConnectionOpen{VirtualHost: c.vhost})
	connection.ExpectClose(codec.NotAllowed, c.expand(text))
}

func (s suite) Vhosts(t *testing.T) {
	admin := s.begin(t)
	admin.shows("/api/vhosts/$v", `{"name":"$v","description":"","tags":[],"default_queue_type":"classic","tracing":false,"cluster_state":"<any>"}`)
	admin.shows("/api/vhosts/$v/permissions", `[{"user":"`+admin.login.Username()+`","vhost":"$v","configure":".*","write":".*","read":".*"}]`)
	admin.update("/api/vhosts/$v", `{"description":"für uns","tags":"a, b"}`)
	admin.shows("/api/vhosts/$v", `{"description":"für uns","tags":["a","b"],"metadata":{"description":"für uns","tags":["a","b"]}}`)
	admin.update("/api/vhosts/$v", `{"description":"new","tags":["c"]}`)
	admin.shows("/api/vhosts", `[{"name":"$v","description":"new","tags":["c"]},{"name":"/"},"…"]`)
	admin.rejects("PUT /api/vhosts/$v", `{`, "")
	admin.lacks("/api/vhosts/$v-missing")

	admin.createTemporary("/api/vhosts/$v%2F%C3%A9%20x", "")
	admin.in("$v/é x").declare("a/b")
	admin.shows("/api/queues/$v%2F%C3%A9%20x/a%2Fb", `{"name":"a/b","vhost":"$v/é x"}`)
}

func (s suite) DefaultQueueType(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("before")
	admin.update("/api/vhosts/$v", `{"default_queue_type":"quorum"}`)
	admin.shows("/api/vhosts/$v", `{"default_queue_type":"quorum"}`)
	admin.declare("plain")
	admin.create("/api/queues/$v/put", `{"durable":true}`)
	channel.Declare(client.Queue{Name: "chosen", Durable: true, Arguments: table{"x-queue-type": "classic"}})
	channel.Declare(client.Queue{Name: "exclusive", Exclusive: true})
	channel.Declare(client.Queue{Name: "transient"})
	for name, kind := range map[string]string{
		"before": "classic", "plain": "quorum", "put": "quorum", "chosen": "classic", "exclusive": "classic", "transient": "classic",
	} {
		admin.shows("/api/queues/$v/"+name, `{"type":"`+kind+`"}`)
	}
}

func (s suite) DeletionProtection(t *testing.T) {
	admin := s.begin(t)
	admin.expect("POST /api/vhosts/$v/deletion/protection", "", 204, "")
	admin.shows("/api/vhosts/$v", `{"protected_from_deletion":true}`)
	admin.expect("DELETE /api/vhosts/$v", "", 412, `{"error":"precondition_failed","reason":"…protected from deletion…"}`)
	admin.remove("/api/vhosts/$v/deletion/protection")
	admin.remove("/api/vhosts/$v")
	admin.expect("POST /api/vhosts/$v/deletion/protection", "", 404, "")
}

func (s suite) DeletingAVhostTakesAllThatIsInIt(t *testing.T) {
	admin := s.begin(t)
	channel := admin.member("user", "").declare("q")
	channel.Send("", "q", "old")
	admin.create("/api/exchanges/$v/x", `{"type":"direct"}`)
	admin.create("/api/policies/$v/p", `{"pattern":"","definition":{"max-length":9}}`)
	admin.update("/api/vhost-limits/$v/max-queues", `{"value":9}`)
	admin.remove("/api/vhosts/$v")
	channel.Connection.ExpectClose(codec.ConnectionForced, admin.expand("vhost '$v' is deleted"))
	admin.expectNotAllowed("vhost $v not found")

	admin.create("/api/vhosts/$v", "")
	for _, list := range []string{"queues/$v", "policies/$v", "vhost-limits/$v", "users/$v-user/permissions"} {
		admin.shows("/api/"+list, `[]`)
	}
	admin.lacks("/api/exchanges/$v/x")
	admin.declare("q").ExpectReady("q", 0)
}

func (s suite) VhostsAreIsolated(t *testing.T) {
	admin := s.begin(t)
	admin.createTemporary("/api/vhosts/$v-other", "")
	here, there := admin.declare("q", "only-here"), admin.in("$v-other").declare("q")
	here.Bind("q", "amq.fanout", "")
	there.Send("amq.fanout", "", "lost")
	there.Send("", "only-here", "lost")
	there.Send("", "q", "there")
	here.Send("amq.fanout", "", "here")
	here.ExpectContents("q", "here")
	here.ExpectContents("only-here")
	there.ExpectContents("q", "there")
	there.ExpectClose(there.TryInspect("only-here"), codec.NotFound, admin.expand("no queue 'only-here' in vhost '$v-other'"))
	admin.member("user", "").in("$v-other").expectNotAllowed(admin.expand("access to vhost '$v-other' refused for user '$v-user'"))
}

func (s suite) VhostLimits(t *testing.T) {
	admin := s.begin(t)
	const limits = "/api/vhost-limits/$v"
	admin.shows(limits, `[]`)
	admin.update(limits+"/max-queues", `{"value":1}`)
	admin.update(limits+"/max-connections", `{"value":1}`)
	admin.shows(limits, `[{"vhost":"$v","value":{"max-queues":1,"max-connections":1}}]`)
	admin.shows("/api/vhost-limits", `[{"vhost":"$v"},"…"]`)
	admin.rejects("PUT "+limits+"/max-cats", `{"value":1}`, "")
	admin.rejects("PUT "+limits+"/max-queues", `{"value":"many"}`, "")

	channel := admin.declare("q", "q")
	const full = "cannot declare queue 'more': queue limit in vhost '$v' (1) is reached"
	channel.ExpectClose(channel.TryDeclare(client.Queue{Name: "more"}), codec.PreconditionFailed, admin.expand(full))
	admin.await("/api/vhosts/$v/connections", `["<any>"]`)
	admin.expectNotAllowed("access to vhost '$v' refused for user '…': connection limit (1) is reached")
	admin.update(limits+"/max-connections", `{"value":0}`)
	admin.expectNotAllowed("access to vhost '$v' refused for user '…': connection limit (0) is reached")
	admin.update(limits+"/max-connections", `{"value":-1}`)
	admin.rejects("PUT /api/queues/$v/more", `{}`, full)
	admin.remove(limits + "/max-queues")
	admin.declare("more")
	admin.shows(limits, `[{"value":{"max-queues":"<absent>","max-connections":-1}}]`)
}

func (s suite) TheDefaultQueueTypeHasAnOlderSpelling(t *testing.T) {
	admin := s.begin(t)
	admin.createTemporary("/api/vhosts/$v-old", `{"defaultqueuetype":"quorum"}`)
	admin.shows("/api/vhosts/$v-old", `{"default_queue_type":"quorum","defaultqueuetype":"<absent>"}`)
}

func (s suite) OnlyTheirOwnParameterClearsLimits(t *testing.T) {
	admin := s.begin(t)
	admin.update("/api/vhost-limits/$v/max-queues", `{"value":5}`)
	admin.lacks("/api/parameters/vhost-limits/$v/nonsense")
	admin.shows("/api/vhost-limits/$v", `[{"value":{"max-queues":5}}]`)
	admin.remove("/api/parameters/vhost-limits/$v/limits")
	admin.lacks("/api/parameters/vhost-limits/$v/limits")
}
