package filter

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	maxLength, maxTokens = 4096, 200
	defaultPriority      = 4
)

var token = regexp.MustCompile(`^(?:0x(?:[0-9A-F]{2})+|\d+(?:\.\d+(?:E[+-]?\d+)?)?|'(?:[^']|'')*'|"(?:[^"]|"")*"|\[(?:[^\[\]]|\[\[|\]\])*\]|` +
	`[a-zA-Z][a-zA-Z_-]*\.[a-zA-Z]\w*|[a-zA-Z]\w*|<>|!=|<=|>=|[-+*/%=<>(),])`)

// reserved words are no names of properties, in any case. Only those in capitals are keywords.
var reserved = strings.Fields("and or not like in is null escape true false exists nan inf lower upper left right substring utc date")

// A parser descends by the precedence of the operators. After the first error it has no more tokens.
type parser struct {
	tokens []string
	err    error
}

func parseSQL(source string) (expression, error) {
	if !utf8.ValidString(source) || utf8.RuneCountInString(source) > maxLength {
		return nil, fmt.Errorf("an SQL filter must be text of at most %d characters", maxLength)
	}
	var p parser
	for rest := strings.TrimSpace(source); rest != "" && p.err == nil; rest = strings.TrimSpace(rest) {
		next := token.FindString(rest)
		if p.tokens, rest = append(p.tokens, next), rest[len(next):]; next == "" {
			p.fail("cannot read on from '%.20s'", rest)
		} else if len(p.tokens) > maxTokens {
			p.fail("it has more than %d tokens", maxTokens)
		}
	}
	condition := p.either()
	if len(p.tokens) > 0 {
		p.fail("'%s' is not expected", p.tokens[0])
	}
	return condition, p.err
}

func (p *parser) fail(format string, values ...any) {
	if p.tokens = nil; p.err == nil {
		p.err = errors.New("the SQL filter is invalid: " + fmt.Sprintf(format, values...))
	}
}

func (p *parser) next() (next string) {
	if len(p.tokens) == 0 {
		p.fail("it ends too early")
		return "''"
	}
	next, p.tokens = p.tokens[0], p.tokens[1:]
	return next
}

// take returns the next token if it is one of some, and else nothing.
func (p *parser) take(wanted ...string) string {
	if len(p.tokens) > 0 && slices.Contains(wanted, p.tokens[0]) {
		return p.next()
	}
	return ""
}

func (p *parser) expect(wanted string) {
	if next := p.next(); next != wanted {
		p.fail("'%s' is expected in place of '%s'", wanted, next)
	}
}

func (p *parser) either() expression { return p.logical("OR", true, p.both) }
func (p *parser) both() expression   { return p.logical("AND", false, p.negation) }

// logical is for an operator whose result is decided by any one operand that has a deciding value.
func (p *parser) logical(operator string, deciding bool, parse func() expression) expression {
	operands := []expression{parse()}
	for p.take(operator) != "" {
		operands = append(operands, parse())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return func(m *subject) operand {
		result := truth(!deciding)
		for _, each := range operands {
			if value := each(m); value.is(deciding) {
				return value
			} else if value.kind != boolean {
				result = operand{}
			}
		}
		return result
	}
}

func (p *parser) negation() expression {
	if p.take("NOT") != "" {
		return not(p.negation())
	}
	left := p.sum()
	if operator := p.take("=", "<>", "!=", "<", "<=", ">", ">="); operator != "" {
		right := p.sum()
		return func(m *subject) operand { return compare(operator, left(m), right(m)) }
	}
	var test expression
	is, negated := p.take("IS") != "", p.take("NOT") != ""
	switch {
	case is:
		p.expect("NULL")
		test = func(m *subject) operand { return truth(left(m).kind == unknown) }
	case p.take("LIKE") != "":
		test = p.like(left)
	case negated || len(p.tokens) > 0 && p.tokens[0] == "IN":
		test = p.in(left)
	default:
		return left
	}
	if negated {
		return not(test)
	}
	return test
}

func not(condition expression) expression {
	return func(m *subject) operand {
		if value := condition(m); value.kind == boolean {
			return truth(value.is(false))
		}
		return operand{}
	}
}

func (p *parser) in(left expression) expression {
	p.expect("IN")
	p.expect("(")
	choices := []expression{p.sum()}
	for p.take(",") != "" {
		choices = append(choices, p.sum())
	}
	p.expect(")")
	return func(m *subject) operand {
		if value := left(m); value.kind != unknown {
			return truth(slices.ContainsFunc(choices, func(choice expression) bool { return choice(m).equals(value) }))
		}
		return operand{}
	}
}

func (p *parser) like(left expression) expression {
	source, escape := []rune(p.quoted()), []rune{anyOne}
	if p.take("ESCAPE") != "" {
		if escape = []rune(p.quoted()); len(escape) != 1 {
			p.fail("ESCAPE takes one character")
			return nil
		}
	}
	var pattern []rune
	for i := 0; i < len(source); i++ {
		switch character := source[i]; {
		case character == escape[0] && i+1 == len(source):
			p.fail("a pattern ends with its ESCAPE character")
		case character == escape[0]:
			pattern, i = append(pattern, source[i+1]), i+1
		case character == '%':
			pattern = append(pattern, anyRun)
		case character == '_':
			pattern = append(pattern, anyOne)
		default:
			pattern = append(pattern, character)
		}
	}
	return func(m *subject) operand {
		if value := left(m); value.kind == text {
			return m.like(value.text, pattern)
		}
		return operand{}
	}
}

func isQuoted(token string) bool { return token[0] == '\'' || token[0] == '"' }

func (p *parser) quoted() string {
	next := p.next()
	if !isQuoted(next) {
		p.fail("a string is expected in place of '%s'", next)
		return ""
	}
	return strings.ReplaceAll(next[1:len(next)-1], next[:1]+next[:1], next[:1])
}

func (p *parser) sum() expression     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() expression { return p.arithmetic(p.signed, "*", "/", "%") }

func (p *parser) arithmetic(parse func() expression, operators ...string) expression {
	result := parse()
	for operator := p.take(operators...); operator != ""; operator = p.take(operators...) {
		result = calculation(operator, result, parse())
	}
	return result
}

func calculation(operator string, left, right expression) expression {
	return func(m *subject) operand { return calculate(operator, left(m), right(m)) }
}

func (p *parser) signed() expression {
	if sign := p.take("+", "-"); sign != "" {
		return calculation(sign, constant(whole(0)), p.primary())
	}
	return p.primary()
}

func constant(value operand) expression {
	return func(m *subject) operand {
		m.steps += 1 + len(value.text)/16
		return value
	}
}

func (p *parser) primary() expression {
	if len(p.tokens) == 0 || isQuoted(p.tokens[0]) {
		return constant(operand{kind: text, text: []byte(p.quoted())})
	}
	switch next := p.next(); {
	case next == "(":
		defer p.expect(")")
		return p.either()
	case next == "TRUE" || next == "FALSE":
		return constant(truth(next == "TRUE"))
	case next == "UTC":
		p.expect("(")
		p.expect(")")
		return func(m *subject) operand { return whole(m.now.UnixMilli()) }
	case strings.HasPrefix(next, "0x"):
		data, _ := hex.DecodeString(next[2:]) // the token has only pairs of digits
		return constant(operand{kind: text, text: data})
	case next[0] >= '0' && next[0] <= '9':
		if n, err := strconv.ParseInt(next, 10, 64); err == nil {
			return constant(whole(n))
		}
		n, _ := strconv.ParseFloat(next, 64) // one that is too large is infinite
		return constant(fraction(n))
	default:
		lookUp := p.identifier(next)
		return func(m *subject) operand { return operandOf(lookUp(m)) }
	}
}

var brackets = strings.NewReplacer("[[", "[", "]]", "]")

func (p *parser) identifier(token string) func(*subject) amqptype.Value {
	section, name, qualified := strings.Cut(token, ".")
	switch place := slices.Index(propertyNames, strings.ReplaceAll(name, "_", "-")); {
	case token[0] == '[':
		return applicationProperty(brackets.Replace(token[1 : len(token)-1]))
	case token[0] < 'A' || slices.Contains(reserved, strings.ToLower(token)):
		p.fail("'%s' is not expected; keywords are in capitals, and a property of such a name is in [brackets]", token)
	case !qualified:
		return applicationProperty(token)
	case section == "a" || section == "application_properties":
		return applicationProperty(name)
	case (section == "p" || section == "properties") && place >= 0:
		return property(place)
	case (section == "h" || section == "header") && name == "priority":
		return priority
	default:
		p.fail("'%s' is no field that a filter can read", token)
	}
	return nil
}

var usualPriority = amqptype.Value{Code: amqptype.Ubyte, Data: []byte{defaultPriority}}

func priority(m *subject) amqptype.Value {
	if given := m.HeaderFields()[message.FieldPriority]; !given.IsNull() {
		return given
	}
	return usualPriority
}
