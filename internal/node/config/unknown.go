package config

import (
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// A key counts as a mistyped one if up to maxSlips characters are wrong, and fewer in a short key.
const maxSlips, charactersPerSlip = 2, 4

const maxSuggestions = 2

// aboutAccess fits the keys that may be meant to keep someone out.
var aboutAccess = regexp.MustCompile(`(?i)auth|ssl|tls|cert|login|loopback|listen|passw|permi|allow|deny|restrict|secur|cluster`)

// judgeUnknown stops the start, as RabbitMQ would, if a key that is in no schema may be a mistyped one, one of a later
// release, or one that restricts access. What remains is the tuning of some third party's plugin, which gets a warning.
func (f *File) judgeUnknown(e entry) {
	var known []string
	f.trial.VisitAll(func(flag *pflag.Flag) { known = append(known, ownKey(flag.Name)) })
	for _, r := range rules {
		known = append(known, r.patterns()...)
	}
	section, _, _ := strings.Cut(e.key, ".")
	nearest, least, inKnownSection := "", maxSlips+1, false
	var longer []string
	for _, pattern := range known {
		if strings.HasPrefix(pattern, e.key+".") {
			longer = append(longer, pattern)
		}
		candidate := pattern
		if start, isOpen := strings.CutSuffix(pattern, ".*"); isOpen {
			parts := strings.SplitN(e.key, ".", strings.Count(pattern, ".")+1)
			candidate = start + "." + parts[len(parts)-1]
		}
		for slips := min(least-1, len(pattern)/charactersPerSlip); slips >= 0 && within(slips, strings.ToLower(e.key), strings.ToLower(candidate)); slips-- {
			nearest, least = pattern, slips
		}
		inKnownSection = inKnownSection || pattern == section || strings.HasPrefix(pattern, section+".")
	}
	switch {
	case nearest != "":
		f.refuse(e, "is not a setting of Warren or RabbitMQ; did you mean %s?", nearest)
	case len(longer) > 0:
		f.refuse(e, "is only the start of a key; did you mean %s?", strings.Join(longer[:min(len(longer), maxSuggestions)], " or "))
	case inKnownSection || aboutAccess.MatchString(e.key):
		f.refuse(e, "is not a setting of Warren or RabbitMQ, and may be meant to restrict access; correct it or remove it")
	default:
		f.warn(e, "is not a setting of Warren or RabbitMQ, and is ignored")
	}
}

// within reports whether so many insertions, deletions or replacements can turn one text into the other.
func within(slips int, a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= slips
	}
	return slips > 0 && (within(slips-1, a[1:], b) || within(slips-1, a, b[1:]) || within(slips-1, a[1:], b[1:]))
}
