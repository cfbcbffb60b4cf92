package outbox

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

func TestDeathsAreCountedAndCirclesCutUnlessRejected(t *testing.T) {
	l := letter{envelope: message.Envelope{Properties: (&message.Properties{Expiration: []byte("5")}).Append(nil)}}
	die := func(queue string, reason message.Reason) {
		l = bury(message.Begin(nil, &l.envelope, 0), queue, reason, &catalog.DeadLetters{Exchange: "x"}, time.Unix(1, 0))
	}
	die("a", message.Expired)
	die("b", message.Expired)
	die("a", message.Expired)
	count, _ := l.deaths[0].Get("count")
	if times, _ := count.Int(); len(l.deaths) != 2 || times != 2 || textOf(l.deaths[0], "original-expiration") != "5" || textOf(l.deaths[1], "original-expiration") != "" {
		t.Errorf("the headers are %v", l.headers.Map())
	}
	if !l.circles("b") || l.circles("c") {
		t.Error("only a queue that it died in makes a circle")
	}
	if die("c", message.Rejected); l.circles("b") || textOf(l.headers, "x-first-death-queue") != "a" || textOf(l.headers, "x-last-death-queue") != "c" {
		t.Errorf("after a rejection: circles is %v, with %v", l.circles("b"), l.headers.Map())
	}
}
