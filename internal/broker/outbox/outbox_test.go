package outbox

import (
	"testing"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

func TestALetterThatMayBeARepeatStaysFlaggedOnEveryHop(t *testing.T) {
	for _, flagged := range []bool{false, true} {
		o := &Outbox{office: &Office{Loop: loop.NewSimulation(1).NewLoop().Loop}, record: &catalog.Queue{}, to: &catalog.DeadLetters{}}
		o.reasons[message.Expired].Add(message.One(0))
		m := message.Begin(nil, &message.Envelope{Properties: []byte{0, 0}, Redelivered: flagged}, 0)
		if got := o.write(0, m, o.to).envelope.Redelivered; got != flagged {
			t.Errorf("a message flagged %v leaves flagged %v", flagged, got)
		}
	}
}
