package amqp091

import (
	"testing"

	"github.com/warrenmq/warren/internal/broker/refusal"
)

func TestEveryCauseHasTheCodeThatItsTextNames(t *testing.T) {
	for cause := refusal.Forbidden; cause <= refusal.WrongUser; cause++ {
		if err := refusal.Errorf(cause, "why"); translate(err).Error() != err.Error() {
			t.Errorf("%v is sent as %v", err, translate(err))
		}
	}
}
