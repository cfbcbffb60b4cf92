package dashboard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var queuesPage = page{
	name: "queues", section: "Queues", keys: []string{"search", "vhost", "node", "sort", "reverse", "page"}, load: loadQueues,
	actions: map[string]action{"declare": {run: declareQueue}},
}

func loadQueues(v *visit) (_ any, err error) {
	var data struct {
		List   schema.Page[schema.Queue]
		Vhosts []string
	}
	if data.Vhosts, err = v.vhosts(); err != nil {
		return nil, err
	}
	return &data, v.get(address("/api/warren/queues", url.Values{
		"name": {v.Query("search")}, "vhost": {v.Query("vhost")}, "node": {v.Query("node")},
		"sort": {v.Query("sort")}, "sort_reverse": {v.Query("reverse")}, "page": {v.Query("page")}, "page_size": {pageSize},
	}), &data.List)
}

func declareQueue(v *visit) (string, error) {
	arguments, err := v.object("arguments")
	if err == nil && v.field("factor") != "" {
		arguments["x-replication-factor"], err = v.number("factor")
	}
	if err == nil && v.ticked("stream") {
		arguments["x-queue-type"] = "stream"
	}
	if err != nil {
		return "", err
	} else if v.field("name") == "" {
		return "", mistake("A queue needs a name.")
	}
	definition := schema.QueueDefinition{Durable: schema.Flag(v.ticked("durable")), AutoDelete: schema.Flag(v.ticked("auto_delete")), Arguments: arguments}
	return say("Queue %s is declared.", v.field("name")), v.put(route("/api/queues/{}/{}", v.field("vhost"), v.field("name")), definition)
}

var queuePage = page{
	name: "queue", section: "Queues", keys: []string{"vhost", "name", "page"}, load: loadQueue,
	actions: map[string]action{
		"publish":     {run: publishToQueue},
		"peek":        {run: peek},
		"send-back":   {run: sendBack, ask: asking("Take the first dead letters out of %s, and send each back to the queue where it died?", "name")},
		"bind":        {run: bindQueue},
		"unbind":      unbind,
		"move":        {run: move},
		"cancel-move": {run: cancelMove},
		"factor":      {run: setFactor, ask: askFactor},
		"purge": {ask: asking("Remove every ready message from %s? They cannot be brought back.", "name"), run: func(v *visit) (string, error) {
			return "The queue is purged.", v.delete(v.subject("/api/queues/{}/{}/contents"))
		}},
		"delete": {ask: asking("Delete the queue %s, with its messages and bindings? They cannot be brought back.", "name"), leaves: "queues", run: func(v *visit) (string, error) {
			return say("Queue %s is deleted.", v.Query("name")), v.delete(v.subject("/api/queues/{}/{}"))
		}},
	},
}

type queueData struct {
	schema.Queue
	Bindings schema.Page[schema.Binding]
	// Nodes are those that it could move to.
	Nodes []schema.Node
}

func loadQueue(v *visit) (_ any, err error) {
	data := &queueData{}
	if err := v.get(v.subject("/api/queues/{}/{}"), &data.Queue); err != nil {
		return nil, err
	}
	if data.Bindings, err = paged[schema.Binding](v, v.subject("/api/queues/{}/{}/bindings"), ""); err == nil && v.User.Administers() {
		err = v.get("/api/nodes", &data.Nodes)
	}
	data.Nodes = slices.DeleteFunc(data.Nodes, func(n schema.Node) bool {
		return !n.Running || n.Witness || n.BeingDrained || n.Name == data.Node && data.Parts == nil
	})
	return data, err
}

// Cell is the queue's copy on a node.
func (q *queueData) Cell(node string) cell { return cellOf(&q.Queue, node) }

// Lag is how many messages a copy lacks, or nil if that is unknown.
func (q *queueData) Lag(node string) *int {
	for _, held := range q.Copies {
		if held.Node == node {
			return held.Lag
		}
	}
	return nil
}

func publishToQueue(v *visit) (string, error) { return publish(v, defaultExchange, v.Query("name")) }

func bindQueue(v *visit) (string, error) { return bind(v, v.field("source"), "q", v.Query("name")) }

func peek(v *visit) (string, error) {
	count, err := v.number("count")
	if err != nil {
		return "", err
	}
	var messages []schema.Message
	err = v.post(v.subject("/api/warren/queues/{}/{}/peek"), schema.Peek{Count: count, From: v.field("from")}, &messages)
	v.Result = messages
	return "", err
}

func sendBack(v *visit) (string, error) {
	count, err := v.number("count")
	if err != nil {
		return "", err
	}
	var done schema.SentBack
	err = v.post(v.subject("/api/warren/queues/{}/{}/send-back"), schema.Count{Count: count}, &done)
	notice := "Sent back: " + plural(done.Sent, "message") + "."
	for _, reason := range slices.Sorted(maps.Keys(done.Left)) {
		notice += fmt.Sprintf(" Left here: %s, each because %s.", plural(done.Left[reason], "message"), reason)
	}
	return notice, err
}

func move(v *visit) (string, error) {
	to := schema.MoveTo{Node: v.field("node")}
	to.Part, _ = strconv.Atoi(v.field("part")) // the API asks for one where it is needed
	return say("The move to %s has begun.", to.Node), v.post(v.subject("/api/warren/queues/{}/{}/move"), to, nil)
}

func cancelMove(v *visit) (string, error) {
	return "The move is cancelled.", v.delete(v.subject("/api/warren/queues/{}/{}/move"))
}

func askFactor(v *visit) string {
	return say("Set the number of copies of %s to %s? Any copies beyond that are deleted.", v.Query("name"), v.field("factor"))
}

// setFactor gives the queue a policy of its own. Only one policy applies to a queue, so that takes over the rest of the present one.
func setFactor(v *visit) (string, error) {
	factor, err := v.number("factor")
	var queue schema.Queue
	if err := cmp.Or(err, v.get(v.subject("/api/queues/{}/{}"), &queue)); err != nil {
		return "", err
	}
	name, pattern := "copies of "+queue.Name, "^"+regexp.QuoteMeta(queue.Name)+"$"
	target := "queues"
	// The queue of a delayed exchange takes that exchange's policy.
	if exchange, delays := strings.CutPrefix(queue.Name, "amq.delayed."); delays {
		pattern, target = "^"+regexp.QuoteMeta(exchange)+"$", "exchanges"
	}
	if len(name) > 255 {
		name = fmt.Sprintf("copies of %x", sha256.Sum256([]byte(queue.Name)))
	}
	policy := schema.Policy{Definition: schema.Fields{}}
	path := route("/api/policies/{}/{}", queue.Vhost, name)
	if err := v.look(path, nil); err != nil && !isMissing(err) {
		return "", err
	}
	if queue.Policy != "" {
		if err := v.get(route("/api/policies/{}/{}", queue.Vhost, queue.Policy), &policy); err != nil {
			return "", err
		}
	}
	if queue.Policy != name {
		policy.Priority++
	}
	for _, key := range []string{"ha-mode", "ha-params", "target-group-size"} {
		delete(policy.Definition, key)
	}
	policy.Name, policy.Pattern, policy.ApplyTo, policy.Definition["replication-factor"] = name, &pattern, target, factor
	return say("The policy %s now sets this queue’s copies.", name), v.putIfUnchanged(path, policy)
}
