package topology

import (
	"fmt"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

var namedPlaces = map[string]rpc.PlaceKind{"first": rpc.AtFirst, "last": rpc.AtLast, "next": rpc.AtNext}

// ParsePlace reads a place in a stream, as a person writes it.
func ParsePlace(text string, now time.Time) (rpc.Place, error) {
	if kind, named := namedPlaces[text]; named {
		return rpc.Place{Kind: kind}, nil
	} else if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return rpc.Place{Kind: rpc.AtOffset, Number: offset}, nil
	} else if at, err := time.Parse(time.RFC3339, text); err == nil {
		return rpc.Place{Kind: rpc.AtTime, Number: uint64(max(at.UnixMilli(), 0))}, nil
	} else if age, ok := catalog.ParseAge(text); ok {
		return rpc.Place{Kind: rpc.AtTime, Number: uint64(max(now.UnixMilli()-age, 0))}, nil
	}
	return rpc.Place{}, fmt.Errorf("'%s' is not first, last, next, an offset, a time such as 2026-12-31T09:30:00Z, or an interval such as 7D, 12h or 30m", text)
}
