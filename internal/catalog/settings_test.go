package catalog_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

func TestQuorumDefaults(t *testing.T) {
	d := catalog.Definition{Arguments: amqp.Table{}.With("x-queue-type", amqp.String("quorum"))}
	if s, err := d.Settings(); err != nil || s.DeliveryLimit != 20 || s.MaxPriority != 31 || s.DefaultPriority != 4 || s.MaxLength != catalog.None {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for name, value := range map[string]amqp.Value{
		"x-expires": amqp.Int(0), "x-max-priority": amqp.Int(256), "x-overflow": amqp.String("spill"), "x-cache-size": amqp.Int(5),
		"x-dead-letter-exchange": amqp.Int(1), "x-dead-letter-routing-key": amqp.String("k"), "x-queue-type": amqp.String("stream"),
	} {
		if _, err := (&catalog.Definition{Arguments: amqp.Table{}.With(name, value)}).Settings(); err == nil || err.Name != name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
