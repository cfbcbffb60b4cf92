package pattern_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/pattern"
)

func TestLookarounds(t *testing.T) {
	for _, c := range []struct{ source, matches, misses string }{
		{`^(?!amq\.).*`, "orders amq ä", "amq.gen-1"},
		{`^(?!amq\.|tmp)(?!.*-dlq$)`, "orders a-dlq-b", "amq.a tmp1 a-dlq"},
		{`^((?!retry).)*$`, "orders retr", "a.retry.b retry"},
		{`^(?=.*a)(?=.*b)`, "ab ba", "aa bb"},
		{`(?<!\.dlq)$`, "orders dlq", "orders.dlq"},
		{`(?<=^eu\.)orders`, "eu.orders", "us.orders xeu.orders"},
		{`^(?!a(?!b))`, "ab c", "ac a"},
		{`^(?:(?!x).){2}$`, "ab", "ax xa abc"},
		{`^(?!amq)(x\x{FFFD})+`, "x\uFFFD x\xff", "x amq"},
		{`(?i)^(?!amq)`, "b", "AMQ"},
		{`^[(?!]$`, "( ? !", "P <"},
		{`^\(?!$`, "(! !", "("},
	} {
		p, err := pattern.Compile(c.source)
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: c.matches, false: c.misses} {
			for name := range strings.FieldsSeq(names) {
				if p.Match(name) != want {
					t.Errorf("%s on %s: got %v", c.source, name, !want)
				}
			}
		}
	}
}

func TestSearchAgreesWithRegexp(t *testing.T) {
	pieces := []string{"a", "b", ".", "[^a]", "(a|b*)", "(ab)+", "a?", "b*", `\b`, "^", "$", "|", "a{2}"}
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pieces"), "")
		name := rapid.StringOfN(rapid.SampledFrom([]rune("ab.\né")), 0, 6, -1).Draw(t, "name")
		p, err := pattern.Compile("(?=" + source + ")")
		if want := regexp.MustCompile(source).MatchString(name); err != nil || p.Match(name) != want {
			t.Fatalf("%v; want %v", err, want)
		}
	})
}

func TestNestedRepeatsEnd(t *testing.T) {
	p, err := pattern.Compile(`^(?!b)((a*)*)*b`)
	if err != nil || p.Match(strings.Repeat("a", 255)) {
		t.Fatal("matched, or", err)
	}
}

// A search that tried the lookahead anew from each place would take minutes.
func TestALookaheadAtEveryPlaceOfALongName(t *testing.T) {
	p, err := pattern.Compile(`^((?!.*x).)*$`)
	if long := strings.Repeat("a", 100_000); err != nil || !p.Match(long) || p.Match(long+"x") {
		t.Fatal("the wrong answer, or", err)
	}
}

func TestRefusals(t *testing.T) {
	for source, cause := range map[string]string{
		"(": "missing closing )", `(a)\1`: "invalid escape", "(?!a)(b{1000}c{1000}d{1000})": "too complex", strings.Repeat("a", 20_000): "longer than",
	} {
		if _, err := pattern.Compile(source); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20s: got %v, want %s", source, err, cause)
		}
	}
}
