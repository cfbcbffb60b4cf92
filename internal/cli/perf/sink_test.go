package perf

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/cli/client"
)

func TestSinkNoticesWhatABrokerGetsWrong(t *testing.T) {
	for _, test := range []struct {
		queues, size int
		arrivals     []uint64
		want         string
	}{
		{1, 16, []uint64{0, 1, 2}, "<nil>"},
		{1, 16, []uint64{0, 2}, "message 1 is missing or out of order"},
		{1, 16, []uint64{0, 1, 1}, "message 1 arrived twice"},
		{3, 16, []uint64{2, 5, 0, 1, 3}, "<nil>"}, // queues may overtake each other
		{3, 16, []uint64{0, 1, 2, 7}, "message 4 is missing or out of order"},
		{1, 17, []uint64{0}, "a body of 16 bytes arrived"},
	} {
		sink := (&run{Workload: Workload{Queues: test.queues, BodySize: test.size}}).newSink()
		var err error
		for index, number := range test.arrivals {
			body := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, number), 42)
			sent, verdict := sink.verify(&client.Event{Kind: client.Delivery, Body: body})
			if err = verdict; err == nil && sent != 42 || err != nil && index < len(test.arrivals)-1 {
				t.Errorf("%v: message %d gives %v, %v", test.arrivals, number, sent, err)
			}
		}
		if !strings.HasPrefix(fmt.Sprint(err), test.want) {
			t.Errorf("%v: got %v, want %s", test.arrivals, err, test.want)
		}
	}
}
