package management_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
)

// names waits until the test's vhost has one channel, and returns the names of
// its connection and itself as path segments.
func (c caller) names() (connection, channel string) {
	c.t.Helper()
	c.await("/api/vhosts/$v/connections", `[{"state":"running"}]`)
	c.await("/api/vhosts/$v/channels", `[{"state":"running"}]`)
	return url.PathEscape(c.column("/api/vhosts/$v/connections", "name")[0]), url.PathEscape(c.column("/api/vhosts/$v/channels", "name")[0])
}

func (s suite) ConnectionsChannelsAndConsumers(t *testing.T) {
	admin := s.begin(t)
	channel := admin.member("user", "").declare("q")
	channel.Send("", "q", "a")
	channel.Prefetch(7)
	channel.SubscribeWith(client.Subscription{Queue: "q", Tag: "tag", Arguments: table{"x-priority": 2, "x-consumer-timeout": 600000}}).Expect("a")
	connectionName, channelName := admin.names()
	local := channel.Connection.LocalAddr().String()
	name := local + " -> " + channel.Connection.RemoteAddr().String()

	connection := `{"name":"` + name + `","vhost":"$v","user":"$v-user","node":"…","protocol":"AMQP 0-9-1","type":"network","state":"running",
		"auth_mechanism":"PLAIN","ssl":false,"channels":1,"channel_max":2047,"frame_max":131072,"timeout":"<number>","connected_at":"<positive>",
		"host":"…","port":` + s.amqp.Port() + `,"peer_host":"…","peer_port":"<positive>","recv_oct":"<positive>","send_oct":"<positive>",
		"client_properties":{"product":"…","capabilities":{"basic.nack":true}}}`
	admin.await("/api/connections/"+connectionName, connection)
	admin.await("/api/connections/", `[`+connection+`,"…"]`)
	admin.shows("/api/connections/username/$v-user", `[{"name":"`+name+`","vhost":"$v","user":"$v-user","node":"…"}]`)

	consumer := `{"consumer_tag":"tag","queue":{"name":"q","vhost":"$v"},"ack_required":true,"exclusive":false,"prefetch_count":7,"active":true,
		"activity_status":"up","arguments":{"x-priority":2,"x-consumer-timeout":600000},"consumer_timeout":"<positive>",
		"channel_details":{"name":"` + name + ` (1)","number":1,"connection_name":"` + name + `","user":"$v-user"}}`
	document := `{"name":"` + name + ` (1)","number":1,"vhost":"$v","user":"$v-user","node":"…","confirm":true,"transactional":false,"consumer_count":1,
		"prefetch_count":7,"messages_unacknowledged":1,"messages_unconfirmed":0,"connection_details":{"name":"` + name + `","peer_port":"<positive>"}}`
	admin.await("/api/channels/"+channelName, document)
	admin.await("/api/connections/"+connectionName+"/channels", `[`+document+`]`)
	admin.await("/api/channels", `[`+document+`,"…"]`)
	admin.await("/api/consumers/$v", `[`+consumer+`]`)
	admin.await("/api/consumers", `[`+consumer+`,"…"]`)
	admin.await("/api/channels/"+channelName, `{"consumer_details":[`+consumer+`]}`)
	admin.await("/api/queues/$v/q", `{"consumer_details":[`+consumer+`]}`)

	channel.Connection.Finish()
	for _, list := range []string{"vhosts/$v/connections", "vhosts/$v/channels", "consumers/$v", "connections/username/$v-user"} {
		admin.await("/api/"+list, `[]`)
	}
	admin.lacks("/api/connections/missing")
	admin.expect("GET /api/channels/missing", "", 404, notFound)
}

func (s suite) ClosingConnections(t *testing.T) {
	admin := s.begin(t)
	// Closing one's own connection needs no administrator.
	user := admin.member("user", "management")
	for reason, closer := range map[string]caller{"Closed via management plugin": user, "time to go": admin} {
		if closer.login == admin.login {
			closer.header = http.Header{"X-Reason": {reason}}
		}
		connection := user.open().Connection
		name, _ := admin.names()
		closer.remove("/api/connections/" + name)
		connection.ExpectClose(codec.ConnectionForced, reason)
		admin.await("/api/vhosts/$v/connections", `[]`)
	}

	first, second, spared := user.open(), user.open(), admin.open()
	admin.await("/api/connections/username/$v-user", `["<any>","<any>"]`)
	admin.header = http.Header{"X-Reason": {"all of you"}}
	admin.remove("/api/connections/username/$v-user")
	first.Connection.ExpectClose(codec.ConnectionForced, "all of you")
	second.Connection.ExpectClose(codec.ConnectionForced, "all of you")
	spared.Declare(client.Queue{Name: "q"})
}
