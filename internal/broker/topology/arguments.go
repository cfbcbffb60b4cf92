// Package topology checks what users ask to have declared, bound or set by policy, in whichever way they ask.
package topology

import (
	"cmp"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

const (
	argumentFactor    = "x-replication-factor"
	argumentMinCopies = "x-min-copies"
	argumentGroupSize = "x-quorum-initial-group-size"

	quorumFactor = 3
)

// Defaults are a node's settings for the queues that are declared through it.
type Defaults struct {
	Factor    int
	Locator   placement.Locator
	QueueType catalog.QueueType
}

func argumentError(err *catalog.ArgumentError, subject string) error {
	switch {
	case err == nil:
		return nil
	case err.Kind != 0:
		return refusal.Errorf(refusal.Invalid, "invalid type '%v' for arg '%s' in %s", err.Kind, err.Name, subject)
	default:
		return refusal.Errorf(refusal.Invalid, "invalid arg '%s' for %s: %s", err.Name, subject, err.Reason)
	}
}

// readCopies returns a factor of 0 for one copy.
func readCopies(a *catalog.Arguments, defaultFactor int) (factor, minCopies int) {
	factor = int(min(a.Integer(argumentFactor, int64(defaultFactor), 1, math.MaxInt64), math.MaxInt32))
	if minCopies = int(a.Integer(argumentMinCopies, 0, 1, math.MaxInt32)); minCopies > factor {
		a.Refuse(argumentMinCopies, "%d is above the replication factor of %d", minCopies, factor)
	}
	if factor == 1 {
		return 0, 0
	}
	return factor, minCopies
}

// readPartitions returns 0 for one part.
func readPartitions(a *catalog.Arguments, exclusive bool) int {
	parts := int(a.Integer(catalog.ArgumentPartitions, 1, 1, catalog.MaxParts))
	if headerName(a, catalog.ArgumentPartitionHeader); parts == 1 {
		return 0
	} else if exclusive {
		a.Refuse(catalog.ArgumentPartitions, "an exclusive queue lives on its connection's node, and has one part")
	}
	return parts
}

func headerName(a *catalog.Arguments, key string) {
	if name := a.Name(key); name != nil && len(name) == 0 {
		a.Refuse(key, "it is empty")
	}
}

func readLocator(a *catalog.Arguments, locator placement.Locator) placement.Locator {
	for _, name := range []string{"x-queue-master-locator", "x-queue-leader-locator"} {
		if a.Has(name) {
			locator = placement.Named(catalog.Choice(a, name, placement.Locators...))
		}
	}
	return locator
}

// readQueue checks a declare's arguments, and fills in the queue's type and where it is to go.
// A default type holds only for a queue that could have it.
func (d Defaults) readQueue(command *catalog.DeclareQueue, vhost *catalog.VhostRecord, serverNamed bool) error {
	a := &catalog.Arguments{Table: command.Arguments}
	if kind := cmp.Or(vhost.DefaultQueueType, d.QueueType, catalog.Classic); kind != catalog.Classic && !a.Has(catalog.ArgumentType) && command.Survives() && !command.AutoDelete && !serverNamed {
		command.Arguments = slices.Clip(command.Arguments).With(catalog.ArgumentType, field.String(string(kind)))
	}
	defaultFactor, subject := d.Factor, QueueText(command.Vhost, command.Name)
	if command.IsStream() {
		refuseForStream(a)
	} else {
		refuseStreamArguments(a)
	}
	settings, err := command.Settings()
	if a.Err == nil {
		a.Err = err
	}
	groupSize := int(min(a.Integer(argumentGroupSize, quorumFactor, 1, math.MaxInt64), math.MaxInt32))
	switch {
	case settings.Quorum:
		defaultFactor = groupSize
	case a.Has(argumentGroupSize):
		a.Refuse(argumentGroupSize, "it is for quorum queues; use %s", argumentFactor)
	case settings.Stream != nil:
		defaultFactor = int(min(a.Integer(catalog.ArgumentClusterSize, streamFactor, 1, math.MaxInt64), math.MaxInt32))
	case command.IsExclusive():
		defaultFactor = 1
	}
	command.Locator = readLocator(a, d.Locator)
	if command.Factor, command.MinCopies = readCopies(a, defaultFactor); command.IsExclusive() && command.Factor > 1 && command.Type() == catalog.Classic {
		a.Refuse(argumentFactor, "an exclusive queue has one copy")
	}
	command.Partitions = readPartitions(a, command.IsExclusive())
	property := ""
	switch {
	case a.Err != nil || command.Type() == catalog.Classic:
		return argumentError(a.Err, subject)
	case command.AutoDelete:
		property = "auto-delete"
	case command.IsExclusive():
		property = "exclusive-owner"
	case !command.Durable:
		property = "non-durable"
	case serverNamed:
		property = "server-named"
	default:
		return nil
	}
	return refusal.Errorf(refusal.Invalid, "invalid property '%s' for %s", property, subject)
}

// MatchingTypes are the exchange types that match bindings themselves.
var MatchingTypes = []catalog.ExchangeType{catalog.Direct, catalog.Fanout, catalog.Topic, catalog.Headers, catalog.ConsistentHash}

// KnownType reports whether exchanges of a type can be declared.
func KnownType(kind catalog.ExchangeType) bool {
	return kind == catalog.Delayed || slices.Contains(MatchingTypes, kind)
}

// readExchange checks a declare's type and arguments, and fills in a delayed exchange's copies.
func (d Defaults) readExchange(exchange *catalog.Exchange) error {
	a := &catalog.Arguments{Table: exchange.Arguments}
	a.Name(catalog.AlternateExchange)
	switch known := slices.Contains(MatchingTypes, exchange.Matching()); {
	case exchange.Type == catalog.Delayed && !known:
		return refusal.Errorf(refusal.Invalid, "Invalid argument, '%s' must be an existing exchange type", catalog.DelayedType)
	case !known:
		return refusal.Errorf(refusal.UnknownType, "unknown exchange type '%s'", exchange.Type)
	case exchange.Type == catalog.Delayed:
		exchange.Factor, exchange.MinCopies = readCopies(a, d.Factor)
	case a.Has(argumentFactor):
		a.Refuse(argumentFactor, "only an exchange of type %s stores messages", catalog.Delayed)
	}
	if exchange.Matching() == catalog.ConsistentHash {
		catalog.Choice(a, route.HashProperty, route.HashProperties...)
		if a.Name(route.HashHeader) != nil && a.Has(route.HashProperty) {
			a.Refuse(route.HashHeader, "%s and %s are mutually exclusive", route.HashHeader, route.HashProperty)
		}
	}
	return argumentError(a.Err, ExchangeText(exchange.Vhost, exchange.Name))
}

// CheckBinding checks a binding's key and arguments against the type of its source.
func CheckBinding(binding *catalog.Binding, source *catalog.Exchange) error {
	mode, set := binding.Arguments.Get(route.Match)
	switch weight, whole := route.Weight(binding.Key); {
	case source.Matching() == catalog.Headers && set && (mode.Kind != field.KindString || !slices.Contains(route.MatchModes, string(mode.Data))):
		return refusal.Errorf(refusal.Invalid, "Invalid x-match field value '%v'; expected all, any, all-with-x, or any-with-x", mode.Native())
	case source.Matching() == catalog.ConsistentHash && !whole:
		return refusal.Errorf(refusal.Invalid, "The binding key must be an integer: '%s'", binding.Key)
	case source.Matching() == catalog.ConsistentHash && weight < 1:
		return refusal.Errorf(refusal.Invalid, "The binding key must be greater than 0")
	default:
		return nil
	}
}

// ReadConsumer checks a consumer's arguments. Its own time-out beats its queue's. That is None if neither has one.
func ReadConsumer(arguments field.Table, record *catalog.Queue) (priority, timeout int64, err error) {
	a := &catalog.Arguments{Table: arguments}
	if !record.IsStream() {
		refuseStreamArguments(a)
	}
	a.Flag("x-cancel-on-ha-failover")
	priority = a.Integer("x-priority", 0, math.MinInt64, math.MaxInt64)
	timeout = a.Integer("x-consumer-timeout", record.Settings().ConsumerTimeout, 1, catalog.MaxMilliseconds)
	return priority, timeout, argumentError(a.Err, QueueText(record.Vhost, record.Name))
}
