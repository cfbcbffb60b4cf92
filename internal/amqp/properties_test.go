package amqp

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestOnePropertyIsReadAndReplacedAsByParseAndAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, other := drawProperties(t), drawProperties(t)
		encoded := p.Append(nil)
		if priority, named := PriorityOf(encoded); priority != p.Priority || named != (p.Priority != 0) || !bytes.Equal(HeadersOf(encoded), p.Headers) {
			t.Fatalf("%+v was misread", p)
		}
		p.Headers, p.ReplyTo, p.Expiration = append(Table{}, other.Headers...), other.ReplyTo, other.Expiration
		got := ReplaceText(ReplaceText(ReplaceHeaders(encoded, p.Headers), ReplyTo, p.ReplyTo), Expiration, p.Expiration)
		if want := p.Append(nil); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
