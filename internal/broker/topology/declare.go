package topology

import (
	"strings"

	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Naming says who has named a queue.
type Naming uint8

const (
	// ByClient is the usual case.
	ByClient Naming = iota
	// ByBroker is for a name that is generated now.
	ByBroker
	// ByImport allows a name that a broker once generated, since a real export may have one.
	ByImport
)

// Reserved reports whether a new queue may not have a name.
func (n Naming) Reserved(name string) bool {
	return strings.HasPrefix(name, ReservedPrefix) && (n == ByClient || !strings.HasPrefix(name, GeneratedPrefix))
}

// DeclareQueue has the rules for a declare. It completes the command, which is to be proposed unless the queue
// exists. A queue that exists is returned, with an error if it is not equivalent.
func (d Defaults) DeclareQueue(vhost *catalog.Vhost, command *catalog.DeclareQueue, naming Naming) (existing *catalog.Queue, err error) {
	if existing = vhost.Queue(command.Name); existing == nil && naming.Reserved(command.Name) {
		return nil, refusal.Errorf(refusal.ReservedName, "queue name '%s' contains reserved prefix 'amq.*'", command.Name)
	}
	if err := d.readQueue(command, vhost.VhostRecord, naming == ByBroker); err != nil && command.Type() == streamType {
		return nil, refusal.Error{Cause: refusal.UnknownType, Reason: refusal.Of(err).Reason}
	} else if err != nil || existing == nil {
		return nil, err
	}
	return existing, compareQueues(&command.Definition, &existing.Definition)
}

// DeclareExchange is DeclareQueue for an exchange.
func (d Defaults) DeclareExchange(vhost *catalog.Vhost, wanted *catalog.Exchange) (existing *catalog.Exchange, err error) {
	if existing = vhost.Exchange(wanted.Name); existing == nil && strings.HasPrefix(wanted.Name, ReservedPrefix) {
		return nil, refusal.Errorf(refusal.ReservedName, "exchange name '%s' contains reserved prefix 'amq.*'", wanted.Name)
	}
	if err := d.readExchange(wanted); err != nil || existing == nil {
		return nil, err
	}
	return existing, compareExchanges(wanted, existing)
}
