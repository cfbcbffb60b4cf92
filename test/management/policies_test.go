package management_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) PolicyDocuments(t *testing.T) {
	admin := s.begin(t)
	for _, list := range []string{"/api/policies", "/api/operator-policies"} {
		path := list + "/$v/p"
		admin.create(path, `{"pattern":"^a","definition":{"max-length":1}}`)
		admin.shows(path, `{"vhost":"$v","name":"p","pattern":"^a","apply-to":"all","priority":0,"definition":{"max-length":1}}`)
		const document = `{"vhost":"$v","name":"p","pattern":"^b","apply-to":"queues","priority":-3,"definition":{"message-ttl":5}}`
		admin.update(path, document)
		for _, body := range []string{
			`{"definition":{"max-length":1}}`,
			`{"pattern":"a"}`,
			`{"pattern":"(","definition":{"max-length":1}}`,
			`{"pattern":"a","definition":{"max-length":1},"apply-to":"cats"}`,
			`{"pattern":"a","definition":{"max-length":1},"priority":"high"}`,
		} {
			admin.rejects("PUT "+path, body, "")
		}
		for _, definition := range []string{
			``, `"cats":1`, `"max-length":-1`, `"max-length":"1"`, `"max-length-bytes":1.5`, `"message-ttl":-1`, `"expires":0`,
			`"overflow":"spill"`, `"dead-letter-exchange":1`, `"dead-letter-routing-key":1`, `"dead-letter-strategy":"never"`,
			`"alternate-exchange":1`, `"delivery-limit":"many"`, `"queue-leader-locator":"far"`,
		} {
			admin.rejects("PUT "+path, `{"pattern":"a","definition":{`+definition+`}}`, "Validation failed…")
		}
		admin.shows(list+"/$v", `[`+document+`]`)
		admin.shows(list, `[`+document+`,"…"]`)
		admin.expect("PUT "+list+"/$v-missing/p", document, 404, "")
		admin.remove(path)
		admin.lacks(path)
	}
	admin.rejects("PUT /api/operator-policies/$v/p", `{"pattern":"a","definition":{"dead-letter-exchange":"x"}}`, "…are not recognised policy settings…")
}

func (s suite) WhichPolicyApplies(t *testing.T) {
	admin := s.begin(t)
	admin.create("/api/queues/$v/a-classic", `{"durable":true}`)
	admin.create("/api/queues/$v/a-quorum", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	admin.create("/api/exchanges/$v/a-exchange", `{"type":"direct"}`)
	expect := func(classic, quorum, exchange string) {
		t.Helper()
		admin.await("/api/queues/$v/a-classic", `{"policy":"`+classic+`"}`)
		admin.await("/api/queues/$v/a-quorum", `{"policy":"`+quorum+`"}`)
		admin.await("/api/exchanges/$v/a-exchange", `{"policy":"`+exchange+`"}`)
	}
	admin.await("/api/queues/$v/a-classic", `{"effective_policy_definition":{}}`)
	admin.create("/api/policies/$v/elsewhere", `{"pattern":"^b","priority":9,"definition":{"max-length":1}}`)
	admin.create("/api/policies/$v/all", `{"pattern":"-","definition":{"message-ttl":1000}}`)
	expect("all", "all", "all")
	for _, step := range []struct{ kind, priority, classic, quorum, exchange string }{
		{"queues", "1", "queues", "queues", "all"},
		{"exchanges", "2", "queues", "queues", "exchanges"},
		{"quorum_queues", "3", "queues", "quorum_queues", "exchanges"},
		{"classic_queues", "4", "classic_queues", "quorum_queues", "exchanges"},
	} {
		admin.create("/api/policies/$v/"+step.kind, `{"pattern":"^a","apply-to":"`+step.kind+`","priority":`+step.priority+`,"definition":{"max-length":5}}`)
		expect(step.classic, step.quorum, step.exchange)
	}
	admin.await("/api/queues/$v/a-classic", `{"effective_policy_definition":{"max-length":5,"message-ttl":"<absent>"}}`)
	admin.remove("/api/policies/$v/quorum_queues")
	expect("classic_queues", "queues", "exchanges")
}

// govern sets the policy of the queue q, and waits until the queue shows it.
func (c caller) govern(definition string) {
	c.t.Helper()
	response := c.call("PUT /api/policies/$v/p", `{"pattern":"^q$","apply-to":"queues","definition":`+definition+`}`)
	harness.Equal(c.t, "class of the status for "+definition, response.Status/100, 2)
	c.await("/api/queues/$v/q", `{"policy":"p","effective_policy_definition":`+definition+`}`)
}

func (c caller) release() {
	c.t.Helper()
	c.remove("/api/policies/$v/p")
	c.await("/api/queues/$v/q", `{"effective_policy_definition":{}}`)
}

// eachQueueType runs a test with a queue q of each type, and a queue dead behind amq.fanout.
func (s suite) eachQueueType(t *testing.T, test func(admin caller, channel *client.Channel)) {
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			admin := s.begin(t)
			channel := admin.declare("dead")
			channel.Bind("dead", "amq.fanout", "")
			channel.Declare(client.Queue{Name: "q", Durable: true, Arguments: table{"x-queue-type": kind}})
			test(admin, channel)
		})
	}
}

func (s suite) PolicyLimitsLength(t *testing.T) {
	s.eachQueueType(t, func(admin caller, channel *client.Channel) {
		for _, limit := range []string{`"max-length":2`, `"max-length-bytes":4`} {
			admin.govern(`{` + limit + `,"dead-letter-exchange":"amq.fanout","dead-letter-routing-key":"late"}`)
			channel.Send("", "q", "aa", "bb", "cc")
			channel.AwaitReady("dead", 1)
			letter := channel.ExpectContents("dead", "aa")[0]
			harness.Equal(admin.t, "routing key", letter.RoutingKey, "late")
			client.ExpectDeaths(admin.t, letter, client.Death("q", "maxlen", 1))
			channel.ExpectContents("q", "bb", "cc")
		}
		admin.release()
		channel.Send("", "q", "aa", "bb", "cc")
		channel.ExpectReady("q", 3)
	})
}

func (s suite) PolicyExpiresMessagesAndQueues(t *testing.T) {
	s.eachQueueType(t, func(admin caller, channel *client.Channel) {
		admin.govern(`{"message-ttl":1,"dead-letter-exchange":"amq.fanout"}`)
		channel.Send("", "q", "a")
		channel.AwaitReady("dead", 1)
		client.ExpectDeaths(admin.t, channel.Take("dead", "a"), client.Death("q", "expired", 1))
		admin.release()
		channel.Send("", "q", "b")
		admin.await("/api/queues/$v/q", `{"messages":1}`)
		channel.ExpectContents("q", "b")
		admin.create("/api/policies/$v/p", `{"pattern":"^q$","definition":{"expires":50}}`)
		harness.Eventually(admin.t, func() error { return admin.try("GET /api/queues/$v/q", "", 404, "") })
	})
}

func (s suite) PolicyTrimsAndRejects(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q", "dead")
	channel.Send("", "q", "a", "b", "c")
	admin.govern(`{"max-length":1,"dead-letter-exchange":"","dead-letter-routing-key":"dead"}`)
	channel.AwaitReady("dead", 2)
	channel.ExpectContents("dead", "a", "b")
	admin.govern(`{"max-length":1,"overflow":"reject-publish"}`)
	channel.ExpectNack("q", "refused")
	admin.release()
	channel.Send("", "q", "d")
	harness.Check(t, channel.Take("q", "c").Reject(false))
	channel.ExpectContents("q", "d")
	channel.ExpectContents("dead")
}

func (s suite) PolicyLimitsDeliveries(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("dead")
	channel.Declare(client.Queue{Name: "q", Durable: true, Arguments: table{"x-queue-type": "quorum"}})
	admin.govern(`{"delivery-limit":1,"dead-letter-exchange":"","dead-letter-routing-key":"dead"}`)
	admin.await("/api/queues/$v/q", `{"delivery_limit":1}`)
	channel.Send("", "q", "a")
	consumer := channel.Subscribe("q")
	for range 2 {
		harness.Check(t, consumer.Expect("a")[0].Reject(true))
	}
	client.ExpectDeaths(t, channel.Subscribe("dead").Next(), table{"reason": "delivery_limit"})
	admin.govern(`{"delivery-limit":-1}`)
	admin.await("/api/queues/$v/q", `{"delivery_limit":"unlimited"}`)
	admin.release()
	admin.await("/api/queues/$v/q", `{"delivery_limit":20}`)
}

func (s suite) PolicyNamesAnAlternateExchange(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q", "own")
	channel.Bind("q", "amq.fanout", "")
	channel.Bind("own", "amq.topic", "#")
	channel.DeclareExchange(client.Exchange{Name: "x-before", Type: "direct"})
	admin.create("/api/policies/$v/p", `{"pattern":"^x-","apply-to":"exchanges","definition":{"alternate-exchange":"amq.fanout"}}`)
	channel.DeclareExchange(client.Exchange{Name: "x-after", Type: "direct"})
	channel.DeclareExchange(client.Exchange{Name: "x-own", Type: "direct", Arguments: table{"alternate-exchange": "amq.topic"}})
	for _, exchange := range []string{"x-before", "x-after", "x-own"} {
		channel.Send(exchange, "k", exchange)
	}
	admin.remove("/api/policies/$v/p")
	channel.Send("x-before", "k", "lost")
	channel.ExpectContents("q", "x-before", "x-after")
	channel.ExpectContents("own", "x-own")
}

func (s suite) LowestLimitWins(t *testing.T) {
	admin := s.begin(t)
	channel := admin.open()
	for name, limits := range map[string]struct {
		argument         int
		policy, operator string
		effective        string
	}{
		"argument": {1, "3", "2", "2"},
		"policy":   {3, "1", "2", "1"},
		"operator": {3, "2", "1", "1"},
	} {
		admin.create("/api/policies/$v/"+name, `{"pattern":"`+name+`","definition":{"max-length":`+limits.policy+`,"message-ttl":600000}}`)
		admin.create("/api/operator-policies/$v/"+name, `{"pattern":"`+name+`","apply-to":"queues","definition":{"max-length":`+limits.operator+`,"expires":600000}}`)
		channel.Declare(client.Queue{Name: name, Durable: true, Arguments: table{"x-max-length": limits.argument}})
		channel.Send("", name, "a", "b", "c")
		channel.ExpectContents(name, "c")
		admin.await("/api/queues/$v/"+name, `{"policy":"`+name+`","operator_policy":"`+name+`",
			"effective_policy_definition":{"max-length":`+limits.effective+`,"message-ttl":600000,"expires":600000}}`)
	}
	admin.remove("/api/operator-policies/$v/operator")
	admin.await("/api/queues/$v/operator", `{"effective_policy_definition":{"max-length":2,"expires":"<absent>"}}`)
	channel.Send("", "operator", "a", "b", "c")
	channel.ExpectContents("operator", "b", "c")
}
