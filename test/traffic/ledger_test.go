package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// deliveries reads digits as message numbers, with an R after the redelivered ones.
func deliveries(text string) (result []delivery) {
	for _, word := range strings.Fields(text) {
		result = append(result, delivery{int(word[0] - '0'), strings.HasSuffix(word, "R")})
	}
	return result
}

// The tests of failures are only as good as the audit that ends them.
func TestAuditFindsEachBrokenPromise(t *testing.T) {
	for name, history := range map[string]struct{ consumed, left, verdict string }{
		"only the confirmed":   {"0 1 2 3", "1R 3R", "<nil>"},
		"unconfirmed are kept": {"0 1 2 3 4 5", "1R 3R 5R", "<nil>"},
		"flagged repeats":      {"0 1 0R 1R 2R 3", "1R 3R", "<nil>"},
		"never delivered":      {"0 1 3", "1R 3R", "message 2 was confirmed and is lost"},
		"lost while unacked":   {"0 1 2 3", "3R", "message 1 was confirmed and is lost"},
		"unflagged repeat":     {"0 1 0 2 3", "1R 3R", "message 0 was delivered again without…"},
		"unflagged leftover":   {"0 1 2 3", "1 3R", "message 1 was delivered again without…"},
		"overtaken":            {"0 2 1 3", "1R 3R", "message 1 was first delivered after message 2"},
		"stored twice":         {"0 1 1R 2 3", "1R 1R 3R", "message 1 was stored twice"},
		"stored out of order":  {"0 1 2 3", "3R 1R", "message 1 was stored behind message 3"},
		"ack forgotten":        {"0 1 2 3", "1R 2R 3R", "message 2 was still in the queue…"},
		"invented":             {"0 1 2 3 9", "1R 3R", "message 9 was delivered but never published"},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledger{outcomes: []outcome{acked, acked, acked, acked, nacked, unanswered}, deliveries: deliveries(history.consumed)}
			harness.Match(t, "verdict", fmt.Sprint(l.audit(deliveries(history.left))), history.verdict)
		})
	}
}
