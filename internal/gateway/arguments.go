package gateway

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/placement"
	"github.com/warrenmq/warren/internal/route"
)

const (
	argumentFactor    = "x-replication-factor"
	argumentMinCopies = "x-min-copies"
	argumentGroupSize = "x-quorum-initial-group-size"
	argumentLocator   = "x-queue-leader-locator"
	argumentPriority  = "x-priority"

	quorumFactor = 3
)

// missingArguments ask for what Warren does not do. To ignore one would keep or lose messages against its user's wish.
var missingArguments = []string{
	"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-overflow", "x-max-priority",
	"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy", "x-delivery-limit",
	"x-single-active-consumer", "x-consumer-timeout", "x-message-deduplication", "x-queue-master-locator",
	"x-max-age", "x-stream-offset",
}

func invalidArgument(name, subject, format string, values ...any) *amqp.Error {
	return amqp.Errorf(amqp.PreconditionFailed, "invalid arg '%s' for %s: %s", name, subject, fmt.Sprintf(format, values...))
}

func refuseMissing(arguments amqp.Table, subject string) *amqp.Error {
	for name := range arguments.All() {
		if slices.Contains(missingArguments, string(name)) {
			return invalidArgument(string(name), subject, "Warren does not implement it")
		}
	}
	return nil
}

// choice reads an argument that must be one of some strings. The first is the default.
func choice[T ~string](arguments amqp.Table, name, subject string, choices ...T) (T, *amqp.Error) {
	value, set := arguments.Get(name)
	if !set {
		return choices[0], nil
	}
	if value.Kind != amqp.KindString || !slices.Contains(choices, T(value.Data)) {
		return "", invalidArgument(name, subject, "'%v' is not one of %v", value.Native(), choices)
	}
	return T(value.Data), nil
}

// copyCount reads an argument that is a number of copies. It is 0 if absent.
func copyCount(arguments amqp.Table, name, subject string) (int, *amqp.Error) {
	value, set := arguments.Get(name)
	count, whole := value.Int()
	if set && (!whole || count < 1) {
		return 0, invalidArgument(name, subject, "'%v' of type '%v' is not an integer of 1 or more", value.Native(), value.Kind)
	}
	return int(min(count, math.MaxInt32)), nil
}

// readQueueArguments checks a declare's arguments, and fills in what they mean.
func readQueueArguments(command *catalog.DeclareQueue, defaultFactor int, subject string) *amqp.Error {
	arguments := command.Arguments
	kind, kindErr := choice(arguments, catalog.ArgumentType, subject, catalog.Classic, catalog.Quorum)
	locator, locatorErr := choice(arguments, argumentLocator, subject, placement.Balanced, placement.ClientLocal, placement.Random)
	factor, factorErr := copyCount(arguments, argumentFactor, subject)
	groupSize, groupErr := copyCount(arguments, argumentGroupSize, subject)
	minCopies, minErr := copyCount(arguments, argumentMinCopies, subject)
	if err := cmp.Or(refuseMissing(arguments, subject), kindErr, locatorErr, factorErr, groupErr, minErr); err != nil {
		return err
	}
	switch {
	case kind == catalog.Quorum && command.IsExclusive():
		return amqp.Errorf(amqp.PreconditionFailed, "invalid property 'exclusive-owner' for %s", subject)
	case kind == catalog.Quorum && !command.Durable:
		return amqp.Errorf(amqp.PreconditionFailed, "invalid property 'non-durable' for %s", subject)
	case kind == catalog.Quorum:
		defaultFactor = cmp.Or(groupSize, quorumFactor)
	case groupSize != 0:
		return invalidArgument(argumentGroupSize, subject, "it is for quorum queues; use %s", argumentFactor)
	case command.IsExclusive() && factor > 1:
		return invalidArgument(argumentFactor, subject, "an exclusive queue has one copy")
	case command.IsExclusive():
		defaultFactor = 1
	}
	if factor = cmp.Or(factor, defaultFactor); minCopies > factor {
		return invalidArgument(argumentMinCopies, subject, "%d is above the replication factor of %d", minCopies, factor)
	}
	if command.Locator = locator; factor > 1 {
		command.Factor, command.MinCopies = factor, minCopies
	}
	return nil
}

func consumerPriority(arguments amqp.Table, subject string) (int64, *amqp.Error) {
	value, set := arguments.Get(argumentPriority)
	priority, whole := value.Int()
	if set && !whole {
		return 0, invalidArgument(argumentPriority, subject, "it is of type '%v', not an integer", value.Kind)
	}
	return priority, refuseMissing(arguments, subject)
}

func compareQueues(wanted, current *catalog.Definition, subject string) *amqp.Error {
	return cmp.Or(
		compare("durable", wanted.Durable, current.Durable, subject),
		compare("auto_delete", wanted.AutoDelete, current.AutoDelete, subject),
		compare(catalog.ArgumentType, wanted.Type(), current.Type(), subject),
		compareArgument(argumentLocator, wanted.Arguments, current.Arguments, subject),
		compareArgument(argumentFactor, wanted.Arguments, current.Arguments, subject),
		compareArgument(argumentMinCopies, wanted.Arguments, current.Arguments, subject),
		compareArgument(argumentGroupSize, wanted.Arguments, current.Arguments, subject),
	)
}

func compareExchanges(wanted, current *catalog.Exchange, subject string) *amqp.Error {
	return cmp.Or(
		compare("type", wanted.Type, current.Type, subject),
		compare("durable", wanted.Durable, current.Durable, subject),
		compare("auto_delete", wanted.AutoDelete, current.AutoDelete, subject),
		compare("internal", wanted.Internal, current.Internal, subject),
		compareArgument(route.AlternateExchange, wanted.Arguments, current.Arguments, subject),
	)
}

func inequivalent(name, subject, wanted, current string) *amqp.Error {
	return amqp.Errorf(amqp.PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s", name, subject, wanted, current)
}

func compare[T ~bool | ~string](name string, wanted, current T, subject string) *amqp.Error {
	if wanted == current {
		return nil
	}
	return inequivalent(name, subject, fmt.Sprintf("'%v'", wanted), fmt.Sprintf("'%v'", current))
}

// compareArgument names a value's type only where that tells something, as RabbitMQ does.
func compareArgument(name string, wanted, current amqp.Table, subject string) *amqp.Error {
	a, hasA := wanted.Get(name)
	b, hasB := current.Get(name)
	if hasA == hasB && (!hasA || a.Equal(b)) {
		return nil
	}
	describe := func(value amqp.Value, set bool) string {
		switch {
		case !set:
			return "none"
		case a.Kind == b.Kind:
			return fmt.Sprintf("'%v'", value.Native())
		default:
			return fmt.Sprintf("the value '%v' of type '%v'", value.Native(), value.Kind)
		}
	}
	return inequivalent(name, subject, describe(a, hasA), describe(b, hasB))
}
