package harness

import (
	"regexp"
	"strings"
	"testing"
)

// Match ends the test unless the whole text fits a pattern in which … stands
// for any detail.
func Match(t testing.TB, what, text, pattern string) {
	t.Helper()
	expression := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + "$"
	if !regexp.MustCompile(expression).MatchString(text) {
		t.Fatalf("%s:\n got: %s\nwant: %s", what, text, pattern)
	}
}
