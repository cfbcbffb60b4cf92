package dashboard

import (
	"cmp"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var connectionsPage = page{name: "connections", section: "Connections", keys: []string{"search", "page"}, load: func(v *visit) (any, error) {
	return paged[schema.Connection](v, "/api/connections", "name")
}}

var channelsPage = page{name: "channels", section: "Channels", keys: []string{"search", "page"}, load: func(v *visit) (any, error) {
	return paged[schema.Channel](v, "/api/channels", "name")
}}

var connectionPage = page{
	name: "connection", section: "Connections", keys: []string{"name"},
	load: func(v *visit) (any, error) {
		var data struct {
			schema.Connection
			List       []schema.Channel
			Sessions   []schema.Session
			Publishers []schema.StreamPublisher
			Consumers  []schema.StreamConsumer
		}
		path := route("/api/connections/{}", v.Query("name"))
		if err := v.get(path, &data.Connection); err != nil {
			return &data, err
		} else if data.Protocol == "AMQP 1-0" {
			return &data, cmp.Or(v.get(path+"/channels", &data.List), v.get(path+"/sessions", &data.Sessions))
		} else if data.Protocol != "stream" {
			return &data, v.get(path+"/channels", &data.List)
		}
		path = route("/api/stream/connections/{}/{}", data.Vhost, data.Name)
		return &data, cmp.Or(v.get(path+"/publishers", &data.Publishers), v.get(path+"/consumers", &data.Consumers))
	},
	actions: map[string]action{"close": {
		ask: asking("Close the connection %s? Its unacknowledged messages are requeued, and its exclusive queues deleted.", "name"), leaves: "connections",
		run: func(v *visit) (string, error) {
			return "The connection is closed.", v.delete(route("/api/connections/{}", v.Query("name")))
		},
	}},
}
