package dashboard

import (
	"cmp"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var exchangesPage = page{
	name: "exchanges", section: "Exchanges", keys: []string{"search", "vhost", "page"}, load: loadExchanges,
	actions: map[string]action{"declare": {run: declareExchange}},
}

func loadExchanges(v *visit) (_ any, err error) {
	var data struct {
		List   schema.Page[schema.Exchange]
		Vhosts []string
	}
	if data.Vhosts, err = v.vhosts(); err != nil {
		return nil, err
	}
	path := within("/api/exchanges", v.Query("vhost"))
	data.List, err = paged[schema.Exchange](v, path, "name,vhost")
	return &data, err
}

func declareExchange(v *visit) (string, error) {
	arguments, err := v.object("arguments")
	if err != nil {
		return "", err
	} else if v.field("name") == "" {
		return "", mistake("An exchange needs a name.")
	}
	return say("Exchange %s is declared.", v.field("name")), v.put(route("/api/exchanges/{}/{}", v.field("vhost"), v.field("name")), schema.Exchange{
		Type: v.field("type"), Arguments: arguments,
		Durable: schema.Flag(v.ticked("durable")), AutoDelete: schema.Flag(v.ticked("auto_delete")), Internal: schema.Flag(v.ticked("internal")),
	})
}

var exchangePage = page{
	name: "exchange", section: "Exchanges", keys: []string{"vhost", "name", "page"}, load: loadExchange,
	actions: map[string]action{
		"route":   {run: tryRoute},
		"publish": {run: func(v *visit) (string, error) { return publish(v, v.Query("name"), v.field("key")) }},
		"bind": {run: func(v *visit) (string, error) {
			return bind(v, v.Query("name"), kinds[v.field("kind")], v.field("destination"))
		}},
		"unbind": unbind,
		"delete": {ask: asking("Delete the exchange %s, with its bindings and any messages that it delays?", "name"), leaves: "exchanges", run: func(v *visit) (string, error) {
			return say("Exchange %s is deleted.", v.Query("name")), v.delete(v.subject("/api/exchanges/{}/{}"))
		}},
	},
}

func loadExchange(v *visit) (_ any, err error) {
	var data struct {
		schema.Exchange
		Bindings schema.Page[schema.Binding]
		Incoming []schema.Binding
	}
	if err := cmp.Or(v.get(v.subject("/api/exchanges/{}/{}"), &data.Exchange), v.get(v.subject("/api/exchanges/{}/{}/bindings/destination"), &data.Incoming)); err != nil {
		return nil, err
	}
	if data.Name != "" { // the default exchange has a binding for every queue
		data.Bindings, err = paged[schema.Binding](v, v.subject("/api/exchanges/{}/{}/bindings/source"), "")
	}
	return &data, err
}

func tryRoute(v *visit) (string, error) {
	headers, err := v.object("headers")
	if err != nil {
		return "", err
	}
	var queues []schema.QueueName
	err = v.post(v.subject("/api/warren/exchanges/{}/{}/route"), schema.Trial{Key: v.field("key"), Headers: headers}, &queues)
	v.Result = queues
	return "", err
}

func publish(v *visit, exchange, key string) (string, error) {
	headers, err := v.object("headers")
	properties, propertiesErr := v.object("properties")
	if err := cmp.Or(err, propertiesErr); err != nil {
		return "", err
	}
	if len(headers) > 0 {
		properties["headers"] = headers
	}
	if v.ticked("persistent") {
		properties["delivery_mode"] = 2
	}
	var answer struct{ Routed bool }
	err = v.post(route("/api/exchanges/{}/{}/publish", v.Query("vhost"), exchange), schema.Fields{
		"routing_key": key, "properties": properties, "payload_encoding": "string",
		"payload": strings.ReplaceAll(v.field("payload"), "\r\n", "\n"), // a browser sends each line break as two bytes
	}, &answer)
	if err == nil && !answer.Routed {
		err = mistake("The message matched no queue, and was dropped.")
	}
	return "The message is published and confirmed.", err
}

// kinds are the API's letters for a binding's destination.
var kinds = map[string]string{"queue": "q", "exchange": "e"}

func bind(v *visit, source, kind, destination string) (string, error) {
	arguments, err := v.object("arguments")
	if err != nil {
		return "", err
	} else if source == "" || destination == "" {
		return "", mistake("A binding needs a source and a destination.")
	}
	return "The binding is added.", v.post(route("/api/bindings/{}/e/{}/{}/{}", v.Query("vhost"), source, kind, destination), schema.Binding{Key: v.field("key"), Arguments: arguments}, nil)
}

var unbind = action{
	ask: asking("Remove the binding from %s to %s with the key %s?", "source", "destination", "key"),
	run: func(v *visit) (string, error) {
		return "The binding is removed.", v.delete(route("/api/bindings/{}/e/{}/{}/{}/{}",
			v.Query("vhost"), v.Query("source"), kinds[v.Query("kind")], v.Query("destination"), v.Query("binding")))
	},
}
