// Package pattern matches names against the regular expressions of policies and permissions.
//
// RabbitMQ's are PCRE, and real ones use lookaround, as in ^(?!amq\.). Go's
// regexp lacks that. Libraries that have it backtrack, and stop only by the
// clock, which a replicated state machine cannot use. So this package parses
// with regexp/syntax, and searches the program in linear time.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	maxLength       = 16 << 10
	maxInstructions = 32 << 10
	// maxLookaroundInstructions is lower, since the search for such a program is slower than regexp's.
	maxLookaroundInstructions = 2 << 10
)

// Pattern is an expression that is not anchored. It never changes, so any goroutine may use it.
type Pattern struct {
	source string
	// With neither, the pattern matches all.
	plain  *regexp.Regexp
	search *program
	// needs is a text that every match contains. Most names that do not match lack it, which is quick to see.
	needs        string
	instructions int
}

// opening finds the start of each lookaround, and steps over what only looks like one.
var opening = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?<?[=!]|\(\?P?<__`)

// Compile parses an expression.
func Compile(source string) (Pattern, error) {
	p := Pattern{source: source}
	if source == "" || source == ".*" {
		return p, nil
	}
	if len(source) > maxLength {
		return p, fmt.Errorf("the pattern is longer than %d bytes", maxLength)
	}
	limit := maxInstructions
	grouped := opening.ReplaceAllStringFunc(source, func(token string) string {
		if name, found := groupNames[token]; found {
			limit = maxLookaroundInstructions
			return "(?P<" + name + ">"
		} else if token[0] == '(' {
			return "(?P<own__" // so that no group of the pattern's own passes for a lookaround
		}
		return token
	})
	tree, err := syntax.Parse(grouped, syntax.Perl)
	if cause, known := errors.AsType[*syntax.Error](err); known {
		return p, fmt.Errorf("'%s' is not a regular expression that Warren knows: %s", source, cause.Code)
	} else if err != nil {
		return p, err
	}
	names := tree.CapNames()
	tree = tree.Simplify()
	compiled, err := syntax.Compile(tree)
	switch {
	case err != nil:
		return p, err
	case len(compiled.Inst) > limit:
		err = fmt.Errorf("the pattern '%s' is too complex", source)
	case limit == maxInstructions:
		p.plain, err = regexp.Compile(source)
	default:
		p.search = newProgram(compiled, names)
	}
	p.needs, p.instructions = needed(tree), len(compiled.Inst)
	return p, err
}

// needed returns the longest literal that an expression cannot match without, of those that are plain to see.
func needed(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// The replacement character also matches bytes that are not UTF-8.
		if text := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
			return text
		}
	case syntax.OpConcat, syntax.OpPlus, syntax.OpCapture:
		if strings.HasPrefix(tree.Name, "__") { // a lookaround
			return ""
		}
		for _, sub := range tree.Sub {
			if text := needed(sub); len(text) > len(longest) {
				longest = text
			}
		}
	default:
	}
	return longest
}

// Cost is the most steps that Match can take for a name of that length. A step is a few nanoseconds.
func (p Pattern) Cost(length int) int { return p.instructions * (length + 1) }

// Literal returns an expression that matches a text as it is.
func Literal(text string) string { return strings.ReplaceAll(regexp.QuoteMeta(text), "-", `\-`) }

// Match reports whether some part of a name matches.
func (p Pattern) Match(name string) bool {
	switch {
	case !strings.Contains(name, p.needs):
		return false
	case p.plain != nil:
		return p.plain.MatchString(name)
	case p.search != nil:
		return p.search.match(name)
	default:
		return true
	}
}

// Allows is Match for permissions, where the empty pattern allows nothing.
func (p Pattern) Allows(name string) bool { return p.source != "" && p.Match(name) }

func (p Pattern) String() string { return p.source }

// MarshalText returns the expression.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.source), nil }

// UnmarshalText is Compile.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = Compile(string(text))
	return err
}
