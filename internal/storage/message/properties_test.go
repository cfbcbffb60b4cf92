package message

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/test/fuzzing"
)

func TestOnePropertyIsReadAndReplacedAsByParseAndAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, other := drawProperties(t), drawProperties(t)
		encoded := p.Append(nil)
		if priority, named := PriorityOf(encoded); priority != p.Priority || named != (p.Priority != 0 || p.ZeroPriority) || !bytes.Equal(HeadersOf(encoded), p.Headers) {
			t.Fatalf("%+v was misread", p)
		}
		p.Headers, p.ReplyTo, p.Expiration = append(field.Table{}, other.Headers...), other.ReplyTo, other.Expiration
		got := ReplaceText(ReplaceText(ReplaceHeaders(encoded, p.Headers), ReplyTo, p.ReplyTo), Expiration, p.Expiration)
		if want := p.Append(nil); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func drawProperties(t *rapid.T) (p Properties) {
	for _, member := range reflect.ValueOf(&p).Elem().Fields() {
		switch {
		case !rapid.Bool().Draw(t, "present"):
		case member.Type() == reflect.TypeFor[field.Table]():
			member.SetBytes(append([]byte{}, fuzzing.DrawTable(t, fuzzing.UnchangedKinds, 3)...))
		case member.Kind() == reflect.Slice:
			member.SetBytes(fuzzing.DrawBytes(t, 0, 255))
		case member.Kind() == reflect.Bool:
			member.SetBool(p.Priority == 0)
		default:
			member.SetUint(rapid.Uint64().Draw(t, "number"))
		}
	}
	return p
}

func TestPropertiesLayout(t *testing.T) {
	all := Properties{
		ContentType: []byte("a"), ContentEncoding: []byte("b"), Headers: field.Table("\x01kV"), DeliveryMode: 2, Priority: 9,
		CorrelationID: []byte("c"), ReplyTo: []byte("d"), Expiration: []byte("e"), MessageID: []byte("f"), Timestamp: 7,
		Type: []byte("g"), UserID: []byte("h"), AppID: []byte("i"), ClusterID: []byte("j"),
	}
	for encoded, properties := range map[string]Properties{
		"0000":    {},
		"1000 02": {DeliveryMode: Persistent},
		"0100 00": {Expiration: []byte{}},
		"fffc 0161 0162 00000003016b56 02 09 0163 0164 0165 0166 0000000000000007 0167 0168 0169 016a": all,
	} {
		if got := properties.Append(nil); !bytes.Equal(got, fuzzing.Unhex(t, encoded)) {
			t.Errorf("got %x, want %s", got, encoded)
		}
	}
}

func TestPropertiesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := drawProperties(t), drawProperties(t) // parsing must leave nothing of the last message
		encoded := want.Append([]byte("before"))[len("before"):]
		if err := got.Parse(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v became %+v, %v", want, got, err)
		}
		if got.Parse(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]) == nil || got.Parse(append(encoded, 0)) == nil {
			t.Fatal("they pass at the wrong length")
		}
	})
}

func TestDamagedPropertiesAreRefusedOrStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		valid := drawProperties(t)
		var first, second Properties
		if first.Parse(fuzzing.Damage(t, valid.Append(nil))) != nil {
			return
		}
		if err := second.Parse(first.Append(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}

func TestParseRespellsLongLongAtEveryLevel(t *testing.T) {
	encode := func(kind field.Kind) []byte {
		number := field.Value{Kind: kind, Data: []byte("LLLLLLLL")}
		inner := field.Table(nil).With("L", field.Array(number))
		return (&Properties{Headers: field.Table(nil).With("L", number).With("s", field.String("L")).With("f", field.Nested(inner))}).Append(nil)
	}
	encoded := encode(field.KindLongLong)
	if err := new(Properties).Parse(encoded); err != nil || !bytes.Equal(encoded, encode(field.KindInt64)) {
		t.Errorf("got %q, %v", encoded, err)
	}
}

func TestReplaceHeadersKeepsTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		properties := drawProperties(t)
		properties.Headers = properties.Headers.With("BCC", field.String("x"))
		original := properties.Append(nil)
		encoded := bytes.Clone(original)
		properties.Headers = append(field.Table{}, fuzzing.DrawTable(t, fuzzing.AllKinds, 2)...)
		if got, want := ReplaceHeaders(encoded, properties.Headers), properties.Append(nil); !bytes.Equal(got, want) || !bytes.Equal(encoded, original) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
