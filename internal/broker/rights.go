package broker

import (
	"cmp"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A right is one of a permission's three patterns.
type right string

const (
	configure right = "configure"
	write     right = "write"
	read      right = "read"
)

// patternCostPerStep turns the most that a pattern can cost into steps of routing.
const patternCostPerStep = 4

// rights are what a client may do, as of the catalog's last change.
type rights struct {
	shard *Shard
	user  *catalog.User
	// vhost is nil until the client has entered one. After that has been deleted, it is empty.
	vhost      *catalog.Vhost
	permission *catalog.Permission
	topics     map[string]*catalog.TopicPermission
	// trusted clients are the broker's own, and may do anything.
	trusted bool
}

func (r *rights) enter(vhost *catalog.Vhost) {
	r.vhost, r.permission, r.topics = vhost, vhost.Permission(r.user.Name), vhost.Topics(r.user.Name)
}

// refresh follows the catalog. It fails if the user or the vhost has gone.
func (r *rights) refresh() error {
	user := r.shard.Catalog.User(r.user.Name)
	if user == nil || user.Created != r.user.Created {
		return refusal.Errorf(refusal.Disconnected, "user '%s' is deleted", r.user.Name)
	}
	if r.user = user; r.vhost == nil {
		return nil
	}
	vhost := r.shard.Catalog.Vhost(r.vhost.Name)
	if vhost == nil || vhost.Created != r.vhost.Created {
		return refusal.Errorf(refusal.Disconnected, "vhost '%s' is deleted", r.vhost.Name)
	}
	r.enter(vhost)
	return nil
}

func (r *rights) may(wanted right, name string) bool {
	switch p := r.permission; {
	case r.trusted || p == nil:
		return r.trusted
	case wanted == configure:
		return p.Configure.Allows(name)
	case wanted == write:
		return p.Write.Allows(name)
	default:
		return p.Read.Allows(name)
	}
}

func (r *rights) queueText(name string) string    { return topology.QueueText(r.vhost.Name, name) }
func (r *rights) exchangeText(name string) string { return topology.ExchangeText(r.vhost.Name, name) }

func (r *rights) refused(wanted right, subject string) error {
	return refusal.Errorf(refusal.Forbidden, "%s access to %s refused for user '%s'", wanted, subject, r.user.Name)
}

func (r *rights) internal(exchange string) error {
	return refusal.Errorf(refusal.Forbidden, "cannot publish to internal %s", r.exchangeText(exchange))
}

func (r *rights) onQueue(wanted right, name string) error {
	if !r.may(wanted, name) {
		return r.refused(wanted, r.queueText(name))
	}
	return nil
}

func (r *rights) onExchange(wanted right, name string) error {
	if name = cmp.Or(clean(name), topology.DefaultExchange); !r.may(wanted, name) {
		return r.refused(wanted, r.exchangeText(name))
	}
	return nil
}

// anyRight is what looking at a queue or an exchange needs. As on RabbitMQ, the refusal is that of a declare.
func anyRight(check func(right, string) error, name string) error {
	if check(read, name) == nil || check(write, name) == nil {
		return nil
	}
	return check(configure, name)
}

// A topicRight is one of a topic permission's two patterns.
type topicRight struct {
	permission *catalog.TopicPermission
	right      right
}

// topicPattern returns false unless the exchange is of type topic and the user has a topic permission for it.
// A pattern is compiled when it is first needed, and once for all clients.
func (r *rights) topicPattern(wanted right, exchange *catalog.Exchange) (pattern.Pattern, bool) {
	if exchange == nil || exchange.Matching() != catalog.Topic || r.topics[exchange.Name] == nil {
		return pattern.Pattern{}, false
	}
	b, permission := r.shard, r.topics[exchange.Name]
	compiled, known := b.topicPatterns[topicRight{permission, wanted}]
	if !known {
		source := permission.Read
		if wanted == write {
			source = permission.Write
		}
		compiled, _ = topology.TopicPattern(source, permission.Access) // one that its variables have made too large allows nothing
		if b.topicPatterns == nil {
			b.topicPatterns = map[topicRight]pattern.Pattern{}
		}
		b.topicPatterns[topicRight{permission, wanted}] = compiled
	}
	return compiled, true
}

// onTopics checks a routing key, and those that a message's headers add.
func (r *rights) onTopics(wanted right, exchange *catalog.Exchange, key []byte, headers field.Table) error {
	allowed, limited := r.topicPattern(wanted, exchange)
	if !limited {
		return nil
	}
	steps := 0
	defer func() { r.shard.Router.Charge(steps) }()
	check := func(key []byte) error {
		if steps += 1 + allowed.Cost(len(key))/patternCostPerStep; !allowed.Allows(string(key)) {
			return r.refused(wanted, "topic '"+string(key)+"' in "+r.exchangeText(exchange.Name))
		}
		return nil
	}
	if err := check(key); err != nil {
		return err
	}
	for copied := range route.Copies(headers) {
		if steps+allowed.Cost(len(copied))/patternCostPerStep >= route.MaxSteps {
			return refusal.Errorf(refusal.Invalid, "checking the message's keys against the topic permission may take more than %d steps; give it fewer CC and BCC keys", route.MaxSteps)
		} else if err := check(copied); err != nil {
			return err
		}
	}
	return nil
}
