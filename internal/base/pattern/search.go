package pattern

import (
	"regexp/syntax"
	"slices"
)

// groupNames are the capture groups that stand for lookarounds while a pattern is parsed.
var groupNames = map[string]string{"(?=": "__ahead", "(?!": "__not_ahead", "(?<=": "__behind", "(?<!": "__not_behind"}

// A part is the whole pattern or the inside of a lookaround. No edge leads from one part to another.
type part struct {
	first, last uint32
	// backward parts are lookaheads. One pass from the end of a text finds each place at which they hold.
	backward, negated bool
}

// An edge leads from one instruction to another. It takes a rune, tests a place, or is free.
type edge struct {
	to           uint32
	takes, tests *syntax.Inst
	// lookaround is the number of a part that must hold, or 0.
	lookaround int
}

type program struct {
	// parts begins with the whole pattern.
	parts []part
	// forward and backward have the edges of each instruction.
	forward, backward [][]edge
}

func newProgram(compiled *syntax.Prog, names []string) *program {
	size := len(compiled.Inst)
	match := slices.IndexFunc(compiled.Inst, func(i syntax.Inst) bool { return i.Op == syntax.InstMatch })
	p := &program{[]part{{first: uint32(compiled.Start), last: uint32(match)}}, make([][]edge, size), make([][]edge, size)}
	// Only an instruction that can be reached is sure to say where it leads.
	done, open := make([]bool, size), []uint32{uint32(compiled.Start)}
	connect := func(from uint32, e edge) {
		open, p.forward[from] = append(open, e.to), append(p.forward[from], e)
		to := e.to
		e.to = from
		p.backward[to] = append(p.backward[to], e)
	}
	for len(open) > 0 {
		at := open[len(open)-1]
		if open = open[:len(open)-1]; done[at] {
			continue
		}
		done[at] = true
		switch instruction := &compiled.Inst[at]; instruction.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			connect(at, edge{to: instruction.Out})
			connect(at, edge{to: instruction.Arg})
		case syntax.InstCapture, syntax.InstNop:
			if inside, opens := lookaroundAt(compiled, at, names); opens {
				connect(at, edge{to: compiled.Inst[inside.last].Out, lookaround: len(p.parts)})
				p.parts, open, done[inside.last] = append(p.parts, inside), append(open, inside.first), true
			} else {
				connect(at, edge{to: instruction.Out})
			}
		case syntax.InstEmptyWidth:
			connect(at, edge{to: instruction.Out, tests: instruction})
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			connect(at, edge{to: instruction.Out, takes: instruction})
		case syntax.InstMatch, syntax.InstFail:
		}
	}
	return p
}

// lookaroundAt returns the inside of the lookaround that an instruction opens, if it opens one.
func lookaroundAt(compiled *syntax.Prog, at uint32, names []string) (part, bool) {
	instruction := compiled.Inst[at]
	if instruction.Op != syntax.InstCapture || instruction.Arg%2 != 0 {
		return part{}, false
	}
	for token, name := range groupNames {
		if names[instruction.Arg/2] == name {
			// The compiler emits a group's instructions in order.
			length := slices.IndexFunc(compiled.Inst[at:], func(i syntax.Inst) bool { return i.Op == syntax.InstCapture && i.Arg == instruction.Arg+1 })
			return part{first: instruction.Out, last: at + uint32(length), backward: token[2] != '<', negated: token[len(token)-1] == '!'}, true
		}
	}
	return part{}, false
}

// A search is one text's way through a program. It comes to each instruction at most once at each place.
type search struct {
	*program
	text []rune
	// seen is one more than the place at which each instruction was last reached.
	seen []int32
	// matches has the results of the parts that have been swept.
	matches [][]bool
}

func (p *program) match(name string) bool {
	s := search{p, []rune(name), make([]int32, len(p.forward)), make([][]bool, len(p.parts))}
	return slices.Contains(s.sweep(p.parts[0]), true)
}

// sweep passes over the text once. It reports for each place whether a match of a part ends there or, going backward, begins there.
func (s *search) sweep(p part) []bool {
	edges, start, goal, place, step := s.forward, p.first, p.last, 0, 1
	if p.backward {
		edges, start, goal, place, step = s.backward, p.last, p.first, len(s.text), -1
	}
	matches, open, next := make([]bool, len(s.text)+1), make([]uint32, 0, 16), make([]uint32, 0, 16)
	for ; place >= 0 && place <= len(s.text); place, open, next = place+step, next, open {
		ahead := s.runeAt(min(place, place+step))
		for open = append(open, start); len(open) > 0; {
			at := open[len(open)-1]
			if open = open[:len(open)-1]; s.seen[at] == int32(place+1) {
				continue
			}
			s.seen[at] = int32(place + 1)
			for _, e := range edges[at] {
				if e.takes == nil && s.passes(e, place) {
					open = append(open, e.to)
				} else if e.takes != nil && ahead >= 0 && e.takes.MatchRune(ahead) {
					next = append(next, e.to)
				}
			}
		}
		matches[place] = s.seen[goal] == int32(place+1)
	}
	return matches
}

// passes is for an edge that takes no rune.
func (s *search) passes(e edge, place int) bool {
	if e.lookaround == 0 {
		return e.tests == nil || e.tests.MatchEmptyWidth(s.runeAt(place-1), s.runeAt(place))
	}
	if s.matches[e.lookaround] == nil {
		s.matches[e.lookaround] = s.sweep(s.parts[e.lookaround])
	}
	return s.matches[e.lookaround][place] != s.parts[e.lookaround].negated
}

func (s *search) runeAt(place int) rune {
	if place < 0 || place >= len(s.text) {
		return -1
	}
	return s.text[place]
}
