package topology

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// ReservedPrefix begins the names that only the broker gives.
	ReservedPrefix = "amq."
	// GeneratedPrefix begins those that it gives to the queues of clients.
	GeneratedPrefix = "amq.gen-"
	// DefaultExchange is what permissions and routes call the exchange that has no name.
	DefaultExchange = "amq.default"
)

// QueueText is how errors name a queue.
func QueueText(vhost, name string) string {
	return fmt.Sprintf("queue '%s' in vhost '%s'", name, vhost)
}

// ExchangeText is how errors name an exchange.
func ExchangeText(vhost, name string) string {
	return fmt.Sprintf("exchange '%s' in vhost '%s'", name, vhost)
}

// TopicPattern compiles one of a topic permission's patterns. After an error, the result allows nothing.
func TopicPattern(source string, access catalog.Access) (pattern.Pattern, error) {
	compiled, err := pattern.Compile(strings.NewReplacer("{username}", pattern.Literal(access.User), "{vhost}", pattern.Literal(access.Vhost)).Replace(source))
	if err != nil {
		return pattern.Pattern{}, err
	}
	return compiled, nil
}
