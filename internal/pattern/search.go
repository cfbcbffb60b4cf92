package pattern

import "regexp/syntax"

// groupNames are the capture groups that stand for lookarounds while a pattern is parsed.
var groupNames = map[string]string{"(?=": "__ahead", "(?!": "__not_ahead", "(?<=": "__behind", "(?<!": "__not_behind"}

type lookaround struct {
	behind, negated bool
	// end is the instruction that closes the group.
	end uint32
}

type program struct {
	*syntax.Prog
	// lookarounds are found by the instruction that opens their group.
	lookarounds map[uint32]lookaround
}

func newProgram(compiled *syntax.Prog, names []string) *program {
	p := &program{compiled, map[uint32]lookaround{}}
	for start, instruction := range p.Inst {
		if instruction.Op != syntax.InstCapture || instruction.Arg%2 != 0 {
			continue
		}
		for token, name := range groupNames {
			if names[instruction.Arg/2] != name {
				continue
			}
			// The compiler emits a group's instructions in order.
			end := start
			for p.Inst[end].Op != syntax.InstCapture || p.Inst[end].Arg != instruction.Arg+1 {
				end++
			}
			p.lookarounds[uint32(start)] = lookaround{behind: token[2] == '<', negated: token[len(token)-1] == '!', end: uint32(end)}
		}
	}
	return p
}

// A state is an instruction at a place in the text.
type state struct {
	instruction uint32
	place       int
}

// A search is one text's way through a program. It tries each lookaround once at each place.
type search struct {
	*program
	text  []rune
	holds map[state]bool
}

func (p *program) match(name string) bool {
	s := search{p, []rune(name), map[state]bool{}}
	return s.reaches(uint32(p.Start), 0, len(s.text), func(at state) bool { return p.Inst[at.instruction].Op == syntax.InstMatch })
}

// reaches reports whether a goal can be reached from an instruction at one of the places from first to last.
func (s *search) reaches(start uint32, first, last int, goal func(state) bool) bool {
	var open []state
	for place := first; place <= last; place++ {
		open = append(open, state{start, place})
	}
	for seen := map[state]bool{}; len(open) > 0; {
		at := open[len(open)-1]
		if open = open[:len(open)-1]; seen[at] {
			continue
		}
		if seen[at] = true; goal(at) {
			return true
		}
		open = s.follow(at, open)
	}
	return false
}

// follow appends the states that come after one.
func (s *search) follow(at state, open []state) []state {
	instruction := &s.Inst[at.instruction]
	next := state{instruction.Out, at.place}
	switch instruction.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		return append(open, next, state{instruction.Arg, at.place})
	case syntax.InstNop:
		return append(open, next)
	case syntax.InstCapture:
		return s.enter(at, next, open)
	case syntax.InstEmptyWidth:
		if instruction.MatchEmptyWidth(s.runeAt(at.place-1), s.runeAt(at.place)) {
			return append(open, next)
		}
	case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		if at.place < len(s.text) && instruction.MatchRune(s.text[at.place]) {
			return append(open, state{instruction.Out, at.place + 1})
		}
	case syntax.InstMatch, syntax.InstFail:
	}
	return open
}

// enter passes the border of a group. It jumps over a lookaround that holds, and goes no further at its end.
func (s *search) enter(at, next state, open []state) []state {
	look, opens := s.lookarounds[at.instruction]
	if !opens {
		for _, look := range s.lookarounds {
			if look.end == at.instruction {
				return open
			}
		}
		return append(open, next)
	}
	found, known := s.holds[at]
	if !known {
		first := at.place
		if look.behind {
			first = 0
		}
		found = s.reaches(next.instruction, first, at.place, func(other state) bool {
			return other.instruction == look.end && (!look.behind || other.place == at.place)
		})
		s.holds[at] = found
	}
	if found != look.negated {
		return append(open, state{s.Inst[look.end].Out, at.place})
	}
	return open
}

func (s *search) runeAt(place int) rune {
	if place < 0 || place >= len(s.text) {
		return -1
	}
	return s.text[place]
}
