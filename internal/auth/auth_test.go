package auth

import (
	"encoding/base64"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/amqp"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// The example is from RabbitMQ's guide to passwords.
func TestHashesAreRabbitMQs(t *testing.T) {
	const want = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR"
	if got := base64.StdEncoding.EncodeToString(NewHash("test12", [4]byte{0x90, 0x8d, 0xc6, 0x0a})); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheRightPasswordPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		hash := NewHash(password, rapid.Make[[4]byte]().Draw(t, "salt"))
		if err := Check("ann", password, hash, loopback); err != nil {
			t.Fatal(err)
		}
		wrong := Check("ann", password+rapid.StringN(1, 3, -1).Draw(t, "typo"), hash, loopback)
		if wrong == nil {
			t.Fatal("a wrong password passed")
		}
		// The same words for an unknown user, who has no hash, give no names away.
		for size := range hash {
			if err := Check("ann", password, hash[:size], loopback); err == nil || err.Error() != wrong.Error() {
				t.Fatalf("with %d bytes of the hash: got %v, want %v", size, err, wrong)
			}
		}
	})
}

func TestGuestConnectsOnlyFromLoopback(t *testing.T) {
	hash := NewHash("secret", [4]byte{})
	for text, local := range map[string]bool{
		"127.0.0.1": true, "127.8.9.1": true, "::1": true, "::ffff:127.0.0.1": true,
		"192.0.2.1": false, "::ffff:192.0.2.1": false, "2001:db8::1": false, "0.0.0.0": false, "no address": false,
	} {
		from, _ := netip.ParseAddr(text)
		if err := Check(Guest, "secret", hash, from); (err == nil) != local || err != nil && !strings.Contains(err.Error(), "localhost") {
			t.Errorf("guest from %s: got %v, want it allowed: %v", text, err, local)
		}
		if err := Check("ann", "secret", hash, from); err != nil {
			t.Errorf("another user from %s: %v", text, err)
		}
	}
}

func TestCredentials(t *testing.T) {
	login := amqp.Table{}.With("LOGIN", amqp.String("ann"))
	both := string(amqp.Table{}.With("PASSWORD", amqp.String("pä ss")).With("LOGIN", amqp.String("ann")))
	for _, test := range []struct{ mechanism, response, user, password, problem string }{
		{"PLAIN", "\x00ann\x00pä ss", "ann", "pä ss", ""},
		{"PLAIN", "admin\x00ann\x00pass", "ann", "pass", ""},
		{"PLAIN", "\x00ann\x00", "ann", "", ""},
		{"PLAIN", "\x00ann\x00a\x00b", "ann", "a\x00b", ""},
		{"PLAIN", "ann\x00pass", "", "", "malformed"},
		{"PLAIN", "", "", "", "malformed"},
		{"AMQPLAIN", both, "ann", "pä ss", ""},
		{"AMQPLAIN", string(login), "", "", "malformed"},
		{"EXTERNAL", "\x00ann\x00pass", "", "", "'EXTERNAL'; use one of PLAIN AMQPLAIN"},
	} {
		user, password, err := Credentials(test.mechanism, test.response)
		if user != test.user || password != test.password || (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
			t.Errorf("got %q, %q and %v, want %#v", user, password, err, test)
		}
	}
	for size := range len(both) {
		if _, _, err := Credentials("AMQPLAIN", both[:size]); err == nil {
			t.Errorf("the first %d bytes of a response passed", size)
		}
	}
}
