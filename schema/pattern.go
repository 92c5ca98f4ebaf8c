package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type pattern = jsonschema.Regexp

var (
	escapePattern = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]+\}|.)`)

	// patternToken matches the opening of a lookaround, or an escape or character class, in which those characters are literal.
	patternToken = regexp.MustCompile(`\\.|\[(?:\\.|[^\]\\])*\]|\(\?<?[=!]`)

	// lookaroundGroups maps each kind of lookaround to a named group that package syntax can parse.
	lookaroundGroups = map[string]string{"(?=": "(?P<_ahead>", "(?!": "(?P<_ahead_not>", "(?<=": "(?P<_behind>", "(?<!": "(?P<_behind_not>"}
)

// compilePattern compiles a pattern in the syntax of package regexp, extended with
// JavaScript's \u escapes, lookahead and lookbehind.
func compilePattern(source string) (pattern, error) {
	source = escapePattern.ReplaceAllStringFunc(source, func(e string) string {
		if strings.HasPrefix(e, `\u`) && len(e) > len(`\u`) {
			return `\x{` + strings.Trim(e[2:], "{}") + `}`
		}
		return e
	})
	re, err := regexp.Compile(source)
	if err == nil {
		return re, nil
	}
	rewritten := patternToken.ReplaceAllStringFunc(source, func(token string) string { return cmp.Or(lookaroundGroups[token], token) })
	tree, parseErr := syntax.Parse(rewritten, syntax.Perl)
	if parseErr != nil {
		if e, ok := errors.AsType[*syntax.Error](parseErr); ok && rewritten != source {
			err = &syntax.Error{Code: e.Code, Expr: source}
		}
		return nil, err
	}
	p := &lookaroundPattern{source: source}
	p.addPasses(tree, false, false)
	if len(p.passes) > maxPasses {
		return nil, fmt.Errorf("pattern %q exceeds %d lookaround assertions", truncateText(source, 200), maxPasses-1)
	}
	return p, nil
}

// A lookaroundPattern supports lookarounds, which package regexp lacks, in linear
// time. One pass over the text finds all the positions where one lookaround holds.
// Inner lookarounds run first, and the last pass is the pattern itself.
type lookaroundPattern struct {
	source string
	passes []matchPass
}

const maxPasses = 32 // Each pass has one bit of a uint32.

type matchPass struct {
	prog              *syntax.Prog
	backward, negated bool // A lookahead is matched backward, from the end of its match.
}

func (p *lookaroundPattern) String() string { return p.source }

// addPasses appends the passes for tree, and returns the index of the last one.
func (p *lookaroundPattern) addPasses(tree *syntax.Regexp, backward, negated bool) int {
	var rewrite func(re *syntax.Regexp)
	rewrite = func(re *syntax.Regexp) {
		if ahead := strings.HasPrefix(re.Name, "_ahead"); ahead || strings.HasPrefix(re.Name, "_behind") {
			// Replace the lookaround with an empty group, whose number identifies the pass to consult.
			re.Cap = 1 + p.addPasses(re.Sub[0], ahead, strings.HasSuffix(re.Name, "_not"))
			re.Sub = []*syntax.Regexp{{Op: syntax.OpEmptyMatch}}
			return
		}
		re.Cap = 0
		if backward && re.Op == syntax.OpConcat {
			slices.Reverse(re.Sub)
		} else if backward && re.Op == syntax.OpLiteral {
			re.Rune = slices.Clone(re.Rune)
			slices.Reverse(re.Rune)
		}
		for _, sub := range re.Sub {
			rewrite(sub)
		}
	}
	rewrite(tree)
	prog, _ := syntax.Compile(tree.Simplify()) // Compile never returns an error.
	p.passes = append(p.passes, matchPass{prog, backward, negated})
	return len(p.passes) - 1
}

func (p *lookaroundPattern) MatchString(s string) bool {
	text := slices.Concat([]rune{-1}, []rune(s), []rune{-1})
	matchBits := make([]uint32, len(text)-1) // one bit for each pass, at the position after each rune
	for i, pass := range p.passes {
		pass.markMatches(text, matchBits, 1<<i)
	}
	return slices.ContainsFunc(matchBits, func(bits uint32) bool { return bits>>(len(p.passes)-1) != 0 })
}

// markMatches simulates the program as an NFA started at every position. It sets bit in
// matchBits at each position where a match ends or, if p is negated, where none ends.
func (p matchPass) markMatches(text []rune, matchBits []uint32, bit uint32) {
	var pending, next []uint32
	visited := make([]int, len(p.prog.Inst)) // the last step, counted from 1, that reached each instruction
	for step := 1; step <= len(matchBits); step++ {
		position, nextRune := step-1, text[step]
		if p.backward {
			position = len(matchBits) - step
			nextRune = text[position]
		}
		matched := false
		for pending = append(pending, uint32(p.prog.Start)); len(pending) > 0; {
			pc := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if visited[pc] == step {
				continue
			}
			visited[pc] = step
			switch inst := &p.prog.Inst[pc]; inst.Op {
			case syntax.InstFail:
			case syntax.InstMatch:
				matched = true
			case syntax.InstAlt, syntax.InstAltMatch:
				pending = append(pending, inst.Out, inst.Arg)
			case syntax.InstNop, syntax.InstCapture:
				if group := inst.Arg / 2; group == 0 || matchBits[position]>>(group-1)&1 != 0 {
					pending = append(pending, inst.Out)
				}
			case syntax.InstEmptyWidth:
				if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(text[position], text[position+1]) == 0 {
					pending = append(pending, inst.Out)
				}
			default:
				if inst.MatchRune(nextRune) {
					next = append(next, inst.Out)
				}
			}
		}
		pending, next = next, pending
		if matched != p.negated {
			matchBits[position] |= bit
		}
	}
}
