package management_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const (
	publishOne = `{"routing_key":"q","properties":{},"payload":"a","payload_encoding":"string"}`
	getOne     = `{"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`
)

func (s suite) Publish(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	const line = "POST /api/exchanges/$v/amq.default/publish"
	const properties = `{"delivery_mode":2,"priority":3,"content_type":"text/plain","correlation_id":"c","reply_to":"r","expiration":"600000",
		"message_id":"m","timestamp":1700000000,"type":"t","app_id":"app","headers":{"whole":1,"part":1.5,"flag":true,"list":["a"],"table":{"k":"v"}}}`
	full := `{"routing_key":"q","properties":` + properties + `,"payload":"/wA=","payload_encoding":"base64"}`
	admin.expect(line, full, 200, `{"routed":true}`)
	admin.expect(line, full, 200, `{"routed":true}`)
	message := channel.Take("q", "\xff\x00")
	client.ExpectFields(t, message.Headers, table{"whole": int64(1), "part": 1.5, "flag": true, "list": []any{"a"}, "table": table{"k": "v"}})
	harness.Equal(t, "timestamp", message.Timestamp.Unix(), 1700000000)
	harness.Equal(t, "delivery mode", message.DeliveryMode, amqp091.Persistent)
	admin.expect("POST /api/queues/$v/q/get", getOne, 200, `[`+full+`]`)

	admin.expect("POST /api/exchanges/$v/amq.direct/publish", publishOne, 200, `{"routed":false}`)
	admin.expect("POST /api/exchanges/$v/missing/publish", publishOne, 404, "")
	admin.create("/api/exchanges/$v/inner", `{"type":"fanout","internal":true}`)
	admin.rejects("POST /api/exchanges/$v/inner/publish", publishOne, "…cannot publish to internal exchange 'inner' in vhost '$v'")
	for _, body := range []string{
		`{"routing_key":"q","payload":"a","payload_encoding":"string"}`,
		`{"routing_key":"q","properties":{},"payload":"a","payload_encoding":"morse"}`,
		`{"routing_key":"q","properties":{},"payload":7,"payload_encoding":"string"}`,
		`{"routing_key":"q","properties":{"user_id":"somebody"},"payload":"a","payload_encoding":"string"}`,
	} {
		admin.rejects(line, body, "")
	}
	channel.ExpectReady("q", 0)
	admin.create("/api/policies/$v/full", `{"pattern":"q","definition":{"max-length":0,"overflow":"reject-publish"}}`)
	admin.await("/api/queues/$v/q", `{"policy":"full"}`)
	admin.rejects(line, publishOne, "…Unable to publish message. Check queue limits.")
}

func (s suite) GetInEachAckMode(t *testing.T) {
	admin := s.begin(t)
	for mode, outcome := range map[string]struct{ left, dead []string }{
		"ack_requeue_true":     {left: []string{"a", "b", "c"}},
		"reject_requeue_true":  {left: []string{"a", "b", "c"}},
		"ack_requeue_false":    {left: []string{"c"}},
		"reject_requeue_false": {left: []string{"c"}, dead: []string{"a", "b"}},
	} {
		channel := admin.declare(mode + "-dead")
		channel.Declare(client.Queue{Name: mode, Arguments: table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": mode + "-dead"}})
		channel.Send("", mode, "a", "b", "c")
		admin.expect("POST /api/queues/$v/"+mode+"/get", `{"count":2,"encoding":"auto","ackmode":"`+mode+`"}`, 200,
			`[{"payload":"a","message_count":2,"redelivered":false,"exchange":"","routing_key":"`+mode+`"},{"payload":"b","message_count":1}]`)
		channel.AwaitReady(mode, len(outcome.left))
		harness.Equal(t, "redelivered after "+mode, channel.ExpectContents(mode, outcome.left...)[0].Redelivered, len(outcome.left) == 3)
		channel.AwaitReady(mode+"-dead", len(outcome.dead))
		channel.ExpectContents(mode+"-dead", outcome.dead...)
	}
}

func (s suite) GetEncodesAndTruncates(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	const line = "POST /api/queues/$v/q/get"
	admin.expect(line, getOne, 200, `[]`)
	for _, one := range []struct{ body, options, want string }{
		{"é", `"encoding":"auto"`, `"payload":"é","payload_encoding":"string","payload_bytes":2,"properties":[]`},
		{"abc", `"encoding":"base64"`, `"payload":"YWJj","payload_encoding":"base64"`},
		{"abcdef", `"encoding":"auto","truncate":3`, `"payload":"abc","payload_bytes":6`},
		{"é", `"encoding":"auto","truncate":1`, `"payload":"ww==","payload_encoding":"base64"`},
	} {
		channel.SendMessage("", "q", amqp091.Publishing{Body: []byte(one.body)})
		// The management UI sends numbers as strings.
		admin.expect(line, `{"count":"5","ackmode":"ack_requeue_false",`+one.options+`}`, 200, `[{`+one.want+`}]`)
	}
	admin.rejects(line, `{"count":1,"encoding":"auto"}`, "")
	admin.rejects(line, `{"count":1,"ackmode":"ack_requeue_true","encoding":"morse"}`, "")
	admin.expect("POST /api/queues/$v/missing/get", getOne, 404, `{"error":"not_found"}`)
}

func (s suite) PurgeSparesUnacknowledgedMessages(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	channel.Send("", "q", "a", "b", "c")
	held := channel.Take("q", "a")
	admin.remove("/api/queues/$v/q/contents")
	harness.Check(t, held.Reject(true))
	channel.ExpectContents("q", "a")
	admin.expect("DELETE /api/queues/$v/missing/contents", "", 404, notFound)
}

func (s suite) CountsAndRates(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	channel.Bind("q", "amq.direct", "k")
	channel.Send("amq.direct", "k", "aa", "bb", "cc", "dd", "ee")
	harness.Check(t, channel.Take("q", "aa").Ack(false))
	channel.Prefetch(1)
	channel.Subscribe("q").Expect("bb")
	const depth = `"messages":4,"messages_ready":3,"messages_unacknowledged":1,"messages_details":{"rate":"<number>"}`
	const counts = `"message_stats":{"publish":5,"get":1,"deliver":1,"deliver_get":2,"ack":1,"redeliver":0,
		"publish_details":{"rate":"<number>"},"deliver_get_details":{"rate":"<number>"},"ack_details":{"rate":"<number>"}}`
	admin.await("/api/queues/$v/q", `{`+depth+`,`+counts+`,"state":"running","consumers":1}`)
	admin.await("/api/queues/$v", `[{`+depth+`,`+counts+`,"consumers":1}]`)
	admin.await("/api/vhosts/$v", `{`+depth+`,`+counts+`}`)
	admin.await("/api/exchanges/$v/amq.direct", `{"message_stats":{"publish_in":5,"publish_out":5}}`)
	admin.await("/api/vhosts/$v/channels", `[{`+counts+`}]`)
	admin.await("/api/queues/$v/q?lengths_age=60&lengths_incr=5", `{"messages_details":{"samples":[{"sample":"<number>","timestamp":"<positive>"},"…"]}}`)
}

func (s suite) RatesRiseUnderTraffic(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	harness.Eventually(t, func() error {
		channel.Send("", "q", "a")
		channel.Drain("q")
		return admin.try("GET /api/queues/$v/q", "", 200, `{"message_stats":{"publish_details":{"rate":"<positive>"},"deliver_get_details":{"rate":"<positive>"}}}`)
	})
}
