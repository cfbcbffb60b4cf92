package auth

import (
	"context"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// The example is from RabbitMQ's guide to passwords.
func TestHashesAreRabbitMQs(t *testing.T) {
	hash, _ := base64.StdEncoding.DecodeString("kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR")
	if stored := (Password{SHA256, hash}); stored.Validate() != nil || !stored.Matches("test12") {
		t.Error("the password does not match")
	}
}

func TestOnlyTheRightPasswordPasses(t *testing.T) {
	for _, algorithm := range Algorithms {
		stored := NewPassword(algorithm, "ann", "pä ss")
		if stored.Algorithm != algorithm || stored.Validate() != nil || !stored.Matches("pä ss") || stored.Matches("pä s") {
			t.Errorf("%s: %+v", algorithm, stored)
		}
		if (Password{Algorithm: algorithm}).Matches("") || (Password{algorithm, stored.Hash[1:]}).Validate() == nil {
			t.Errorf("%s: a missing or short hash passed", algorithm)
		}
	}
	if NewPassword(PBKDF2, Guest, Guest).Algorithm != SHA256 || NewPassword(PBKDF2, Guest, "other").Algorithm != PBKDF2 {
		t.Error("only the public password should get the quick hash")
	}
}

func TestGuestConnectsOnlyFromLoopback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker, stored := NewChecker([]string{Guest}), NewPassword(SHA256, Guest, "secret")
		for text, want := range map[string]error{
			"127.0.0.1": nil, "127.8.9.1": nil, "::1": nil, "::ffff:127.0.0.1": nil,
			"192.0.2.1": ErrRemote, "::ffff:192.0.2.1": ErrRemote, "2001:db8::1": ErrRemote, "0.0.0.0": ErrRemote, "no address": ErrRemote,
		} {
			from, _ := netip.ParseAddr(text)
			guest := Login{Guest, "secret", stored, from}
			if err := checker.Check(t.Context(), guest); !errors.Is(err, want) || checker.Admits(guest) != (want == nil) {
				t.Errorf("guest from %s: got %v, want %v", text, err, want)
			}
			if err := checker.Check(t.Context(), Login{"ann", "secret", stored, from}); err != nil {
				t.Errorf("another user from %s: %v", text, err)
			}
		}
	})
}

func TestGuessesAreSlowedAndTheRightPasswordIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker, stored := NewChecker(nil), NewPassword(SHA256, "ann", "right")
		took := func(password string) time.Duration {
			start := time.Now()
			if err := checker.Check(t.Context(), Login{"ann", password, stored, loopback}); (err == nil) != (password == "right") {
				t.Errorf("%s: %v", password, err)
			}
			return time.Since(start)
		}
		for i, want := range []time.Duration{firstDelay, 2 * firstDelay, 4 * firstDelay, 8 * firstDelay, 16 * firstDelay, lastDelay, lastDelay} {
			if guess, repeat, right := took(fmt.Sprint(i)), took(fmt.Sprint(i)), took("right"); guess != want || repeat != firstDelay || right != 0 {
				t.Errorf("guess %d took %v, its repeat %v and the right password %v", i, guess, repeat, right)
			}
		}
		if time.Sleep(2 * forgiveAfter); took("later") != firstDelay {
			t.Error("old failures still count")
		}
	})
}

// Each hash that was computed for a wrong password leaves an entry in wrong.
func TestAStormCostsOneSlowHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker, stored := NewChecker(nil), NewPassword(PBKDF2, "ann", "right")
		right := Login{"ann", "right", stored, loopback}
		if checker.Admits(right) {
			t.Fatal("a slow hash was checked inline")
		}
		var clients sync.WaitGroup
		for i := range 500 {
			clients.Go(func() {
				if err := checker.Check(context.Background(), right); err != nil {
					t.Error(err)
				}
				if err := checker.Check(context.Background(), Login{"ann", fmt.Sprint(i), stored, loopback}); !errors.Is(err, ErrWrong) {
					t.Error("a guess:", err)
				}
			})
		}
		if clients.Wait(); len(checker.wrong) != 0 || !checker.Admits(right) {
			t.Errorf("%d guesses were hashed", len(checker.wrong))
		}
		if right.Stored = NewPassword(PBKDF2, "ann", "changed"); checker.Admits(right) {
			t.Error("the old password outlived its change")
		}
	})
}

func TestGuessersWaitBehindOthers(t *testing.T) {
	checker, guesser := NewChecker(nil), netip.MustParseAddr("192.0.2.1")
	add := func(user, password string, from netip.Addr) *job {
		login := Login{user, password, Password{PBKDF2, []byte(user)}, from}
		j := &job{attempt: checker.attempt(login), login: login, number: len(checker.jobs)}
		checker.jobs[j.attempt] = j
		return j
	}
	for i := range 10 {
		add("ann", fmt.Sprint(i), guesser)
	}
	for _, want := range []func() *job{func() *job { return add("bob", "right", guesser) }, func() *job { return add("ann", "right", loopback) }} {
		if j := want(); checker.next() != j {
			t.Errorf("%+v goes before %+v", checker.next().login, j.login)
		}
	}
}

func TestDistinguishedNameKeepsTheCertificatesOrder(t *testing.T) {
	var sequence pkix.RDNSequence
	for _, attribute := range []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "ada"},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: "Shop, Inc"},
		{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: "ada@example.com"},
	} {
		sequence = append(sequence, pkix.RelativeDistinguishedNameSET{attribute})
	}
	encoded, _ := asn1.Marshal(sequence)
	if got, want := DistinguishedName(encoded), `EMAILADDRESS=ada@example.com,O=Shop\, Inc,CN=ada`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCredentials(t *testing.T) {
	login := field.Table{}.With("LOGIN", field.String("ann"))
	both := string(field.Table{}.With("PASSWORD", field.String("pä ss")).With("LOGIN", field.String("ann")))
	for _, test := range []struct{ mechanism, response, user, password, problem string }{
		{"PLAIN", "\x00ann\x00pä ss", "ann", "pä ss", ""},
		{"PLAIN", "admin\x00ann\x00pass", "ann", "pass", ""},
		{"PLAIN", "\x00ann\x00", "ann", "", ""},
		{"PLAIN", "\x00ann\x00a\x00b", "ann", "a\x00b", ""},
		{"PLAIN", "ann\x00pass", "", "", "malformed"},
		{"PLAIN", "", "", "", "malformed"},
		{"AMQPLAIN", both, "ann", "pä ss", ""},
		{"AMQPLAIN", string(login), "", "", "malformed"},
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
