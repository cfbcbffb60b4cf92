package catalog_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestQuorumDefaults(t *testing.T) {
	d := catalog.Definition{Arguments: field.Table{}.With("x-queue-type", field.String("quorum"))}
	if s, err := d.Settings(); err != nil || s.DeliveryLimit != 20 || s.MaxPriority != 31 || s.DefaultPriority != 4 || s.MaxLength != catalog.None {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for name, value := range map[string]field.Value{
		"x-expires": field.Int(0), "x-max-priority": field.Int(256), "x-overflow": field.String("spill"), "x-cache-size": field.Int(5),
		"x-dead-letter-exchange": field.Int(1), "x-dead-letter-routing-key": field.String("k"), "x-queue-type": field.String("heap"),
	} {
		if _, err := (&catalog.Definition{Arguments: field.Table{}.With(name, value)}).Settings(); err == nil || err.Name != name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSettingsAreTheSameAmongThousandsOfOtherArguments(t *testing.T) {
	few := field.Table{}.With("x-queue-type", field.String("quorum")).With("x-overflow", field.String("reject-publish")).
		With("x-dead-letter-exchange", field.String("dead")).With("x-dead-letter-routing-key", field.String("key")).
		With("x-dead-letter-strategy", field.String("at-least-once")).With("x-single-active-consumer", field.Bool(true)).
		With("x-message-deduplication", field.Bool(true)).With("x-deduplication-header", field.String("id"))
	for i, name := range []string{
		"x-message-ttl", "x-expires", "x-consumer-timeout", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-delivery-limit", "x-cache-size", "x-cache-ttl",
	} {
		few = few.With(name, field.Int(int64(i+1)))
	}
	many := slices.Concat(slices.Repeat(field.Table{}.With("other", field.Int(0)), 5000), few, field.Table{}.With("x-expires", field.Int(99)))
	want, _ := (&catalog.Definition{Arguments: few}).Settings()
	if got, err := (&catalog.Definition{Arguments: many}).Settings(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
