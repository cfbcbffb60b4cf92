package management_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) PermissionDocuments(t *testing.T) {
	admin := s.begin(t)
	user := admin.stranger("user", "")
	const path = "/api/permissions/$v/$v-user"
	const document = `{"user":"$v-user","vhost":"$v","configure":"^a","write":"b|c","read":""}`
	admin.lacks(path)
	admin.create(path, everything)
	admin.update(path, document)
	admin.shows(path, document)
	admin.shows("/api/users/$v-user/permissions", `[`+document+`]`)
	admin.shows("/api/vhosts/$v/permissions", `[`+document+`,"…"]`)
	admin.shows("/api/permissions/", `[`+document+`,"…"]`)
	admin.rejects("PUT "+path, `{"configure":".*"}`, "")
	admin.rejects("PUT "+path, `{"configure":"(","write":"","read":""}`, "")
	admin.rejects("PUT /api/permissions/$v/$v-missing", everything, "vhost_or_user_not_found")
	admin.rejects("PUT /api/permissions/$v-missing/$v-user", everything, "vhost_or_user_not_found")
	admin.remove(path)
	user.expectNotAllowed("access to vhost '$v' refused for user '$v-user'")
}

func (c caller) expectRefusal(channel *client.Channel, result error, right, resource string) {
	c.t.Helper()
	channel.ExpectClose(result, codec.AccessRefused, fmt.Sprintf("%s access to %s in vhost '%s' refused for user '%s'", right, resource, c.vhost, c.login.Username()))
}

// publish returns once a message is confirmed or its channel is closed.
func publish(channel *client.Channel, exchange, key string, message amqp091.Publishing) error {
	confirmation, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err == nil && !confirmation.Wait() {
		return amqp091.ErrClosed
	}
	return err
}

// Each method must work with just the rights that it needs, and with no fewer.
func (s suite) PermissionsOfEachMethod(t *testing.T) {
	admin := s.begin(t)
	admin.declare("q")
	admin.create("/api/exchanges/$v/x", `{"type":"direct"}`)
	admin.create("/api/exchanges/$v/y", `{"type":"direct"}`)
	user := admin.member("user", "")
	type channel = *client.Channel
	for _, method := range []struct {
		needs string
		call  func(channel) error
	}{
		{"configure queue q", func(c channel) error { return c.TryDeclare(client.Queue{Name: "q", Durable: true}) }},
		{"configure queue amq.gen-…", func(c channel) error { return c.TryDeclare(client.Queue{Exclusive: true}) }},
		{"configure queue new, read queue new, write exchange x", func(c channel) error {
			return c.TryDeclare(client.Queue{Name: "new", Arguments: table{"x-dead-letter-exchange": "x"}})
		}},
		{"configure exchange plain", func(c channel) error { return c.TryDeclareExchange(client.Exchange{Name: "plain", Type: "topic"}) }},
		{"configure exchange new, read exchange new, write exchange x", func(c channel) error {
			return c.TryDeclareExchange(client.Exchange{Name: "new", Type: "topic", Arguments: table{"alternate-exchange": "x"}})
		}},
		{"write queue q, read exchange x", func(c channel) error { return c.QueueBind("q", "", "x", false, nil) }},
		{"write queue q, read exchange x", func(c channel) error { return c.QueueUnbind("q", "", "x", nil) }},
		{"write exchange y, read exchange x", func(c channel) error { return c.ExchangeBind("y", "", "x", false, nil) }},
		{"write exchange y, read exchange x", func(c channel) error { return c.ExchangeUnbind("y", "", "x", false, nil) }},
		{"write exchange x", func(c channel) error { return publish(c, "x", "", client.Persistent("")) }},
		{"write exchange amq.default", func(c channel) error { return publish(c, "", "q", client.Persistent("")) }},
		{"read queue q", func(c channel) error { return c.TryGet("q") }},
		{"read queue q", func(c channel) error { return client.Failure(c.TrySubscribe(client.Subscription{Queue: "q"})) }},
		{"read queue q", func(c channel) error { return client.Failure(c.QueuePurge("q", false)) }},
		{"configure queue q", func(c channel) error { return client.Failure(c.QueueDelete("q", false, false, false)) }},
		{"configure queue missing", func(c channel) error { return client.Failure(c.QueueDelete("missing", false, false, false)) }},
		{"configure exchange x", func(c channel) error { return c.ExchangeDelete("x", false, false) }},
	} {
		needs := strings.FieldsFunc(method.needs, func(r rune) bool { return r == ',' })
		// The last round withholds nothing.
		for withheld := range len(needs) + 1 {
			patterns := map[string]string{}
			for i, need := range needs {
				if words := strings.Fields(need); i != withheld {
					patterns[words[0]] = "^" + strings.ReplaceAll(words[2], "…", ".*") + "$"
				}
			}
			admin.update("/api/permissions/$v/$v-user", fmt.Sprintf(`{"configure":%q,"write":%q,"read":%q}`, patterns["configure"], patterns["write"], patterns["read"]))
			channel := user.open()
			if result := method.call(channel); withheld < len(needs) {
				words := strings.Fields(needs[withheld])
				user.expectRefusal(channel, result, words[0], words[1]+" '"+words[2]+"'")
			} else if result != nil {
				t.Errorf("with %q: %v", method.needs, result)
			}
			channel.Connection.Finish()
		}
	}
}

func (s suite) PermissionPatterns(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "management")
	admin.update("/api/permissions/$v/$v-user", `{"configure":"middle|^{username}-own$","write":"","read":""}`)
	user.declare("in-the-middle-of")
	// Only topic permissions expand variables.
	for _, name := range []string{"MIDDLE", admin.expand("$v-user-own")} {
		channel := user.open()
		user.expectRefusal(channel, channel.TryDeclare(client.Queue{Name: name}), "configure", "queue '"+name+"'")
	}

	user.create("/api/queues/$v/middle", `{}`)
	admin.create("/api/queues/$v/q", `{}`)
	for _, line := range []string{
		"PUT /api/queues/$v/other", "DELETE /api/queues/$v/q", "DELETE /api/queues/$v/q/contents",
		"PUT /api/exchanges/$v/x", "POST /api/bindings/$v/e/amq.direct/q/q",
	} {
		user.expect(line, `{}`, 401, accessRefused)
	}
	user.expect("POST /api/queues/$v/q/get", getOne, 401,
		`{"error":"not_authorised","reason":"ACCESS_REFUSED - read access to queue 'q' in vhost '$v' refused for user '$v-user'"}`)
	user.rejects("POST /api/exchanges/$v/amq.direct/publish", publishOne,
		"403 ACCESS_REFUSED - write access to exchange 'amq.direct' in vhost '$v' refused for user '$v-user'")
	user.shows("/api/queues/$v/q", `{"name":"q"}`)
}

func (s suite) PermissionChangeReachesOpenChannels(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "")
	channel := user.declare("q")
	channel.Send("amq.direct", "", "allowed")
	admin.update("/api/permissions/$v/$v-user", `{"configure":"","write":"","read":""}`)
	// Another exchange, since a broker may remember for a while what it has granted.
	user.expectRefusal(channel, publish(channel, "amq.fanout", "", client.Persistent("")), "write", "exchange 'amq.fanout'")

	channel = channel.Connection.Open()
	admin.update("/api/permissions/$v/$v-user", everything)
	channel.Send("amq.fanout", "", "allowed again")
	admin.remove("/api/permissions/$v/$v-user")
	user.expectRefusal(channel, channel.TryGet("q"), "read", "queue 'q'")
}

func (s suite) Impersonator(t *testing.T) {
	admin := s.begin(t)
	message := amqp091.Publishing{UserId: "somebody", Body: []byte("a")}
	channel := admin.member("actor", "impersonator").declare("q")
	channel.SendMessage("", "q", message)
	harness.Equal(t, "user-id", channel.Take("q", "a").UserId, "somebody")
	channel = admin.member("chief", "administrator").open()
	channel.ExpectClose(publish(channel, "", "q", message), codec.PreconditionFailed,
		admin.expand("user_id property set to 'somebody' but authenticated user was '$v-chief'"))
}

func (s suite) TopicPermissionDocuments(t *testing.T) {
	admin := s.begin(t)
	admin.stranger("user", "")
	const path = "/api/topic-permissions/$v/$v-user"
	const document = `{"user":"$v-user","vhost":"$v","exchange":"amq.topic","write":"^a","read":"^b"}`
	admin.lacks(path)
	admin.create(path, `{"exchange":"amq.topic","write":"","read":""}`)
	admin.update(path, document)
	for _, list := range []string{path, "/api/users/$v-user/topic-permissions", "/api/vhosts/$v/topic-permissions"} {
		admin.shows(list, `[`+document+`]`)
	}
	admin.update(path, `{"exchange":"undeclared","write":"","read":""}`)
	admin.shows("/api/topic-permissions/", `[`+document+`,{"vhost":"$v","exchange":"undeclared"},"…"]`)
	admin.remove(path + "/undeclared")
	admin.shows(path, `[`+document+`]`)
	admin.rejects("PUT "+path, `{"write":"","read":""}`, "")
	admin.rejects("PUT "+path, `{"exchange":"x","write":"(","read":""}`, "")
	admin.remove(path)
	admin.lacks(path)
}

func (s suite) TopicPermissionsAreEnforced(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "")
	admin.create("/api/exchanges/$v/free", `{"type":"topic"}`)
	admin.create("/api/topic-permissions/$v/$v-user", `{"exchange":"amq.topic","write":"^out\\.{username}$","read":"^in\\.{vhost}\\."}`)
	admin.update("/api/topic-permissions/$v/$v-user", `{"exchange":"amq.direct","write":"","read":""}`)
	channel := user.declare("q")
	channel.Send("amq.topic", admin.expand("out.$v-user"), "a")
	channel.Bind("q", "amq.topic", admin.expand("in.$v.#"))
	// Only topic exchanges are checked, and only those with an entry.
	for _, exchange := range []string{"free", "amq.direct"} {
		channel.Bind("q", exchange, "any")
		channel.Send(exchange, "any", "a")
	}
	for _, refused := range []struct {
		right string
		call  func() error
	}{
		{"write", func() error { return publish(channel, "amq.topic", "#", client.Persistent("")) }},
		{"read", func() error { return channel.QueueBind("q", "#", "amq.topic", false, nil) }},
		{"read", func() error { return channel.QueueUnbind("q", "#", "amq.topic", nil) }},
		{"read", func() error { return channel.ExchangeBind("free", "#", "amq.topic", false, nil) }},
	} {
		channel = user.open()
		user.expectRefusal(channel, refused.call(), refused.right, "topic '#' in exchange 'amq.topic'")
	}
	admin.remove("/api/topic-permissions/$v/$v-user")
	user.open().Send("amq.topic", "#", "a")
}
