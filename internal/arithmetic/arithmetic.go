// Package arithmetic evaluates expressions with + - * / and parentheses in exact rational arithmetic.
package arithmetic

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"unicode"
)

// maxBytes limits an expression's length, and thereby its nesting depth and the size of its numbers.
const maxBytes = 1000

var numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)`)

// Eval returns the value of expression in decimal: exact if the expansion
// terminates, and otherwise rounded to 15 significant digits.
func Eval(expression string) (string, error) {
	if len(expression) > maxBytes {
		return "", fmt.Errorf("the expression has %d bytes, and the limit is %d; evaluate it in parts", len(expression), maxBytes)
	}
	p := parser{rest: strings.Map(normalizeRune, expression)}
	value, err := p.parseSum()
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(p.rest) != "" {
		return "", p.newSyntaxError("one of + - * /")
	}
	if digits, exact := value.FloatPrec(); exact {
		return value.FloatString(digits), nil
	}
	return new(big.Float).SetRat(value).Text('g', 15), nil
}

// normalizeRune maps full-width characters and typographic operators to ASCII.
func normalizeRune(r rune) rune {
	switch {
	case r == '×':
		return '*'
	case r == '÷':
		return '/'
	case r == '−':
		return '-'
	case '！' <= r && r <= '～':
		return r - '！' + '!'
	}
	return r
}

type parser struct{ rest string }

func (p *parser) parseSum() (*big.Rat, error) { return p.parseOperations("+-", p.parseProduct) }

func (p *parser) parseProduct() (*big.Rat, error) { return p.parseOperations("*/", p.parseFactor) }

// parseOperations evaluates a left-associative sequence of operands separated by any of operators.
func (p *parser) parseOperations(operators string, parseOperand func() (*big.Rat, error)) (*big.Rat, error) {
	x, err := parseOperand()
	if err != nil {
		return nil, err
	}
	for operator := p.consumeSymbol(operators); operator != 0; operator = p.consumeSymbol(operators) {
		y, err := parseOperand()
		switch {
		case err != nil:
			return nil, err
		case operator == '+':
			x.Add(x, y)
		case operator == '-':
			x.Sub(x, y)
		case operator == '*':
			x.Mul(x, y)
		case y.Sign() == 0:
			return nil, errors.New("division by zero")
		default:
			x.Quo(x, y)
		}
	}
	return x, nil
}

func (p *parser) parseFactor() (*big.Rat, error) {
	switch p.consumeSymbol("+-(") {
	case '+':
		return p.parseFactor()
	case '-':
		x, err := p.parseFactor()
		if err != nil {
			return nil, err
		}
		return x.Neg(x), nil
	case '(':
		x, err := p.parseSum()
		if err == nil && p.consumeSymbol(")") == 0 {
			return nil, p.newSyntaxError("a closing parenthesis")
		}
		return x, err
	}
	digits := numberPattern.FindString(p.rest)
	x, ok := new(big.Rat).SetString(digits)
	if !ok {
		return nil, p.newSyntaxError("a number")
	}
	p.rest = p.rest[len(digits):]
	return x, nil
}

// consumeSymbol skips white space, then consumes and returns the next byte if it is in symbols. Otherwise it returns 0.
func (p *parser) consumeSymbol(symbols string) (symbol byte) {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	if p.rest != "" && strings.IndexByte(symbols, p.rest[0]) >= 0 {
		symbol, p.rest = p.rest[0], p.rest[1:]
	}
	return symbol
}

func (p *parser) newSyntaxError(expected string) error {
	if p.rest == "" {
		return fmt.Errorf("expected %s at the end", expected)
	}
	return fmt.Errorf("expected %s at %.20q", expected, p.rest)
}
