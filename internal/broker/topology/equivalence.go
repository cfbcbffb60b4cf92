package topology

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// compareQueues says how a declare differs from the queue that exists.
func compareQueues(wanted, current *catalog.Definition) error {
	subject, names := QueueText(current.Vhost, current.Name), catalog.ComparedArguments
	if current.IsStream() {
		names = slices.Concat(names, catalog.StreamArguments)
	}
	return cmp.Or(
		compare("durable", wanted.Durable, current.Durable, subject),
		compare("auto_delete", wanted.AutoDelete, current.AutoDelete, subject),
		compare(catalog.ArgumentType, wanted.Type(), current.Type(), subject),
		compareArguments(names, wanted.Arguments, current.Arguments, subject),
	)
}

// compareExchanges says how a declare differs from the exchange that exists.
func compareExchanges(wanted, current *catalog.Exchange) error {
	subject := ExchangeText(current.Vhost, current.Name)
	names := []string{catalog.AlternateExchange}
	if current.Type == catalog.Delayed {
		names = append(names, catalog.DelayedType, argumentFactor, argumentMinCopies)
	}
	return cmp.Or(
		compare("type", wanted.Type, current.Type, subject),
		compare("durable", wanted.Durable, current.Durable, subject),
		compare("auto_delete", wanted.AutoDelete, current.AutoDelete, subject),
		compare("internal", wanted.Internal, current.Internal, subject),
		compareArguments(names, wanted.Arguments, current.Arguments, subject),
	)
}

func compareArguments(names []string, wanted, current field.Table, subject string) error {
	if bytes.Equal(wanted, current) {
		return nil
	}
	compared := field.Names(names...)
	wanted, current = wanted.Narrow(compared), current.Narrow(compared)
	for _, name := range names {
		if err := compareArgument(name, wanted, current, subject); err != nil {
			return err
		}
	}
	return nil
}

func inequivalent(name, subject, wanted, current string) error {
	return refusal.Errorf(refusal.Inequivalent, "inequivalent arg '%s' for %s: received %s but current is %s", name, subject, wanted, current)
}

func compare[T ~bool | ~string](name string, wanted, current T, subject string) error {
	if wanted == current {
		return nil
	}
	return inequivalent(name, subject, fmt.Sprintf("'%v'", wanted), fmt.Sprintf("'%v'", current))
}

// compareArgument names a value's type only where that tells something, as RabbitMQ does.
func compareArgument(name string, wanted, current field.Table, subject string) error {
	a, hasA := wanted.Get(name)
	b, hasB := current.Get(name)
	if hasA == hasB && (!hasA || a.Equal(b)) {
		return nil
	}
	describe := func(value field.Value, set bool) string {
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
