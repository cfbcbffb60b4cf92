package catalog_test

import (
	"reflect"
	"slices"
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

func TestSettingsAreTheSameAmongThousandsOfOtherArguments(t *testing.T) {
	few := amqp.Table{}.With("x-queue-type", amqp.String("quorum")).With("x-overflow", amqp.String("reject-publish")).
		With("x-dead-letter-exchange", amqp.String("dead")).With("x-dead-letter-routing-key", amqp.String("key")).
		With("x-dead-letter-strategy", amqp.String("at-least-once")).With("x-single-active-consumer", amqp.Bool(true)).
		With("x-message-deduplication", amqp.Bool(true)).With("x-deduplication-header", amqp.String("id"))
	for i, name := range []string{
		"x-message-ttl", "x-expires", "x-consumer-timeout", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-delivery-limit", "x-cache-size", "x-cache-ttl",
	} {
		few = few.With(name, amqp.Int(int64(i+1)))
	}
	many := slices.Concat(slices.Repeat(amqp.Table{}.With("other", amqp.Int(0)), 5000), few, amqp.Table{}.With("x-expires", amqp.Int(99)))
	want, _ := (&catalog.Definition{Arguments: few}).Settings()
	if got, err := (&catalog.Definition{Arguments: many}).Settings(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
