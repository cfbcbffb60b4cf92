package gateway

import (
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// patternCostPerStep turns the most that a pattern can cost into steps of routing.
const patternCostPerStep = 4

// A topicRight is one of a topic permission's two patterns.
type topicRight struct {
	permission *catalog.TopicPermission
	right      right
}

// topicPattern returns false unless the exchange is of type topic and the user has a topic permission for it.
// A pattern is compiled when it is first needed, and once for all connections.
func (c *connection) topicPattern(r right, exchange *catalog.Exchange) (pattern.Pattern, bool) {
	if exchange == nil || exchange.Matching() != catalog.Topic || c.topics[exchange.Name] == nil {
		return pattern.Pattern{}, false
	}
	g, permission := c.gateway, c.topics[exchange.Name]
	compiled, known := g.topicPatterns[topicRight{permission, r}]
	if !known {
		source := permission.Read
		if r == write {
			source = permission.Write
		}
		compiled, _ = topology.TopicPattern(source, permission.Access) // one that its variables have made too large allows nothing
		if g.topicPatterns == nil {
			g.topicPatterns = map[topicRight]pattern.Pattern{}
		}
		g.topicPatterns[topicRight{permission, r}] = compiled
	}
	return compiled, true
}

// onTopic checks the key of a binding.
func (ch *channel) onTopic(r right, exchange *catalog.Exchange, key []byte) *codec.Error {
	if allowed, limited := ch.conn.topicPattern(r, exchange); limited && !allowed.Allows(string(key)) {
		return ch.refusedTopic(r, exchange, key)
	}
	return nil
}

func (ch *channel) refusedTopic(r right, exchange *catalog.Exchange, key []byte) *codec.Error {
	return ch.refused(r, "topic '"+string(key)+"' in "+ch.exchangeText(exchange.Name))
}

// onKeys checks all the keys of the message that is being published.
func (ch *channel) onKeys(exchange *catalog.Exchange, key []byte) *codec.Error {
	allowed, limited := ch.conn.topicPattern(write, exchange)
	if !limited {
		return nil
	}
	steps := 0
	defer func() { ch.gateway.Router.Charge(steps) }()
	if steps = allowed.Cost(len(key)) / patternCostPerStep; !allowed.Allows(string(key)) {
		return ch.refusedTopic(write, exchange, key)
	}
	for copied := range route.Copies(ch.routing) {
		cost := 1 + allowed.Cost(len(copied))/patternCostPerStep
		if steps+cost > route.MaxSteps {
			return codec.Errorf(codec.PreconditionFailed, "checking the message's keys against the topic permission may take more than %d steps; give it fewer CC and BCC keys", route.MaxSteps)
		}
		if steps += cost; !allowed.Allows(string(copied)) {
			return ch.refusedTopic(write, exchange, copied)
		}
	}
	return nil
}
