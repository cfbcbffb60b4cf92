package pattern_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/pattern"
)

// FuzzPatterns holds the search to regexp, by putting what that accepts inside each kind of lookaround.
func FuzzPatterns(f *testing.F) {
	for _, source := range []string{
		"", `^amq\.`, `(?i)^(a|b*)+é$`, `\bx{2,3}?\B`, `[(?!][^]a][[:alpha:](?=]`, `\Q(?=\E\(?!`, `(?m)^$|(?s:.)\z`, `(?P<name>a)(?<other>\pL)`,
		`^(?!amq\.)(?=.*a)`, `((?<!a)b){2}(?<=(?!c).)`, `(?=a)*(?!)?`,
	} {
		f.Add(source, "amq.Abé\nxx(?=")
	}
	f.Add(`^(?P<__not_ahead>a)`, "a") // a group under the name that stands for a lookaround
	f.Add(`[[:^alpha:](?=]`, "P")     // a negated class, which holds only the look of one

	f.Fuzz(func(t *testing.T, source, name string) {
		if len(source) > 100 || len(name) > 30 { // more only takes longer
			return
		}
		if literal, err := pattern.Compile("^(?=" + pattern.Literal(name) + "$)"); utf8.ValidString(name) && (err != nil || !literal.Match(name)) {
			t.Fatalf("%q does not match itself: %v", name, err)
		}
		p, err := pattern.Compile(source)
		got := err == nil && p.Match(name)
		reference, referenceErr := regexp.Compile(source)
		if referenceErr != nil || err != nil && strings.Contains(err.Error(), "too complex") {
			return
		}
		want := reference.MatchString(name)
		if err != nil || got != want {
			t.Fatalf("%q on %q: got %v (%v), want %v", source, name, got, err, want)
		}
		if _, err := regexp.Compile("(?:" + source + ")"); err != nil { // an open \Q takes in the bracket
			return
		}
		for _, wrapped := range []string{"(?=" + source + ")", "(?<=" + source + ")", "(?!(?!" + source + "))", "(?<!(?<!" + source + "))"} {
			p, err := pattern.Compile(wrapped)
			if err != nil && strings.Contains(err.Error(), "too complex") {
				return
			}
			if err != nil || p.Match(name) != want {
				t.Fatalf("%q on %q: %v; want %v", wrapped, name, err, want)
			}
		}
	})
}
