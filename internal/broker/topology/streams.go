package topology

import (
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// streamFactor caps RabbitMQ's default, which is a copy on every node.
	streamFactor = 3

	argumentFilter     = "x-stream-filter"
	argumentUnfiltered = "x-stream-match-unfiltered"
)

// refuseStreamArguments is for other queues. To ignore one would keep or lose messages against its user's wish.
func refuseStreamArguments(a *catalog.Arguments) {
	for _, name := range []string{catalog.ArgumentMaxAge, catalog.ArgumentSegmentSize, catalog.ArgumentFilterSize, message.OffsetHeader, argumentFilter} {
		if a.Has(name) {
			a.Refuse(name, "it is for streams")
		}
	}
}

// refuseForStream refuses the arguments of other queues.
func refuseForStream(a *catalog.Arguments) {
	allowed := []string{"x-max-length-bytes", "x-queue-leader-locator", argumentFactor, argumentMinCopies, catalog.ArgumentWhenDown}
	for _, name := range catalog.ComparedArguments {
		if !slices.Contains(allowed, name) && a.Has(name) {
			a.Refuse(name, "it is not for streams")
		}
	}
}

// ReadReader checks the arguments that a stream's consumer has beside the others.
func ReadReader(arguments field.Table, record *catalog.Queue, now time.Time) (start rpc.Place, filter rpc.Filter, err error) {
	a := &catalog.Arguments{Table: arguments}
	filter.Unfiltered = a.Flag(argumentUnfiltered)
	if value, set := arguments.Get(argumentFilter); set {
		values := []field.Value{value}
		if value.Kind == field.KindArray {
			values = slices.Collect(value.Elements())
		}
		for _, each := range values {
			filter.Values = append(filter.Values, string(each.Data))
		}
		if len(values) == 0 || len(values) > rpc.MaxFilterValues || slices.ContainsFunc(values, func(each field.Value) bool { return each.Kind != field.KindString }) {
			a.Refuse(argumentFilter, "it is neither a string nor an array of 1 to %d strings", rpc.MaxFilterValues)
		}
	}
	start = readOffset(a, now)
	return start, filter, argumentError(a.Err, QueueText(record.Vhost, record.Name))
}

func readOffset(a *catalog.Arguments, now time.Time) rpc.Place {
	value, set := a.Table.Get(message.OffsetHeader)
	switch {
	case !set:
		return rpc.Place{Kind: rpc.AtNext}
	case value.Kind == field.KindTimestamp:
		seconds := (&field.Reader{Data: value.Data}).LongLong()
		return rpc.Place{Kind: rpc.AtTime, Number: min(seconds, math.MaxInt64/1000) * 1000}
	case value.Kind != field.KindString:
		return rpc.Place{Kind: rpc.AtOffset, Number: uint64(a.Integer(message.OffsetHeader, 0, 0, math.MaxInt64))}
	}
	place, err := ParsePlace(string(value.Data), now)
	if err != nil {
		a.Refuse(message.OffsetHeader, "%v", err)
	}
	return place
}
