package topology

import (
	"strings"

	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Naming says who has named a queue or an exchange.
type Naming uint8

const (
	// ByClient is the usual case.
	ByClient Naming = iota
	// ByBroker is for a name that is generated now.
	ByBroker
	// ByImport allows a name that a broker once generated, since a real export may have one.
	// An import skips what has a reserved name, whatever else is wrong with it.
	ByImport
)

// Reserved reports whether a new queue may not have a name.
func (n Naming) Reserved(name string) bool {
	return strings.HasPrefix(name, ReservedPrefix) && (n == ByClient || n == ByImport && !strings.HasPrefix(name, GeneratedPrefix))
}

// DeclareQueue has the rules for a declare. It completes the command, which is to be proposed unless the queue
// exists. A queue that exists is returned, with an error if it is not equivalent.
func (d Defaults) DeclareQueue(vhost *catalog.Vhost, command *catalog.DeclareQueue, naming Naming) (existing *catalog.Queue, err error) {
	existing, err = vhost.Queue(command.Name), d.readQueue(command, vhost.VhostRecord, naming == ByBroker)
	switch {
	case existing == nil && naming.Reserved(command.Name) && (err == nil || naming == ByImport):
		return nil, refusal.Errorf(refusal.ReservedName, "queue name '%s' contains reserved prefix 'amq.*'", command.Name)
	case err != nil || existing == nil:
		return nil, err
	default:
		return existing, compareQueues(&command.Definition, &existing.Definition)
	}
}

// DeclareExchange is DeclareQueue for an exchange.
func (d Defaults) DeclareExchange(vhost *catalog.Vhost, wanted *catalog.Exchange, naming Naming) (existing *catalog.Exchange, err error) {
	existing, err = vhost.Exchange(wanted.Name), d.readExchange(wanted)
	switch {
	case existing == nil && ByClient.Reserved(wanted.Name) && (err == nil || naming == ByImport):
		return nil, refusal.Errorf(refusal.ReservedName, "exchange name '%s' contains reserved prefix 'amq.*'", wanted.Name)
	case err != nil || existing == nil:
		return nil, err
	default:
		return existing, compareExchanges(wanted, existing)
	}
}
