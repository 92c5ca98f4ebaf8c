package schema

import (
	"math"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wield/wield/internal/jsontree"
)

// A compiledSchema is a schema document in the form that validation uses.
type compiledSchema struct {
	root *node
	// fullValidator validates the keywords that nodes do not. It is nil if there are none.
	fullValidator *jsonschema.Schema

	isComplete                bool // The nodes validate every keyword of the document.
	hasInterdependentKeywords bool // A repair or default for one keyword may affect another.
	isRecursive               bool
}

// A node is one schema in a document. It holds the data that repairs and defaults
// need, and the common keywords, which are validated in the same pass.
type node struct {
	kinds       jsontree.Kind
	integerOnly bool // Numbers must be integers.
	uniqueItems bool
	enum        []*value
	enumStrings map[string]bool // the strings of enum, if it is long

	bounds         []bound
	multipleOf     *big.Rat
	multipleOfText string

	length  countRange
	pattern pattern
	format  *jsonschema.Format

	itemCount   countRange
	prefixItems []*node
	items       *node

	propCount       countRange
	props           []property
	propIndexes     map[string]int // indexes into props, if it is long
	patternProps    []patternProperty
	additionalProps *node
	propertyNames   *node

	allOf  []*node // includes the target of $ref
	unions []*union

	defaultValue *value // the default as the document has it
	pointer      string // the JSON pointer of this schema in the document
}

const allKinds = jsontree.Invalid - 1

var trueNode, falseNode = func() (*node, *node) {
	n := &node{kinds: allKinds, length: unlimited, itemCount: unlimited, propCount: unlimited}
	n.items, n.additionalProps = n, n
	return n, &node{}
}()

type property struct {
	name     string
	schema   *node
	declared bool // The name is in "properties", not only in "required".
	required bool

	defaultState defaultState
	defaultValue *value // the conformed default, or nil if there is no valid one
	defaultSize  int
}

type patternProperty struct {
	pattern pattern
	schema  *node
}

// findProperty returns the index of the property called name, or -1. Models
// usually follow the order of the schema, so it tries the index hint first.
func (n *node) findProperty(name string, hint int) int {
	if hint < len(n.props) && n.props[hint].name == name {
		return hint
	}
	if n.propIndexes != nil {
		if i, ok := n.propIndexes[name]; ok {
			return i
		}
		return -1
	}
	for i := range n.props {
		if n.props[i].name == name {
			return i
		}
	}
	return -1
}

// ensureProperty returns the property called name, adding it if it is absent.
func (n *node) ensureProperty(name string) *property {
	if i := n.findProperty(name, 0); i >= 0 {
		return &n.props[i]
	}
	n.props = append(n.props, property{name: name, schema: trueNode})
	if n.propIndexes == nil && len(n.props) > 16 {
		n.propIndexes = map[string]int{}
	}
	for i := len(n.propIndexes); n.propIndexes != nil && i < len(n.props); i++ {
		n.propIndexes[n.props[i].name] = i
	}
	return &n.props[len(n.props)-1]
}

// hasInterdependentKeywords reports whether a repair or default for one keyword of n may affect another.
func (n *node) hasInterdependentKeywords() bool {
	return len(n.allOf) > 1 || len(n.unions) > 0 || len(n.patternProps) > 0 || n.propCount != unlimited || n.uniqueItems ||
		n.propertyNames != nil && len(n.props) > 0 ||
		slices.ContainsFunc(n.enum, func(m *value) bool { return m.Kind&(jsontree.Array|jsontree.Object) != 0 })
}

// A countRange limits a length or a count.
type countRange struct{ min, max int }

var unlimited = countRange{0, math.MaxInt}

// A bound limits a number.
type bound struct {
	limit      string
	comparison string // the text that precedes limit in a message
	upper      bool
	exclusive  bool
}

func (b bound) excludesNumber(number string) bool {
	c := jsontree.CompareNumbers(number, b.limit)
	return c == 0 && b.exclusive || c != 0 && c > 0 == b.upper
}

func (b bound) String() string { return b.comparison + b.limit }

var boundKeywords = map[string]bound{
	"minimum":          {comparison: "at least "},
	"maximum":          {comparison: "at most ", upper: true},
	"exclusiveMinimum": {comparison: "more than ", exclusive: true},
	"exclusiveMaximum": {comparison: "less than ", upper: true, exclusive: true},
}

var kindNames = []struct {
	kind           jsontree.Kind
	name, expected string
}{
	{jsontree.String, "string", "a string"}, {jsontree.Number, "number", "a number"}, {jsontree.Bool, "boolean", "a boolean"},
	{jsontree.Array, "array", "an array"}, {jsontree.Object, "object", "an object"}, {jsontree.Null, "null", "null"},
}

// describeExpected describes the values that n admits, for an error message.
func (n *node) describeExpected() string {
	if choices := n.appendChoices(nil, 4); len(choices) > 0 {
		return joinList(choices, "or", func(choice string) string { return choice })
	}
	return "no value here"
}

// appendChoices appends the types or enum members that n admits to choices, descending at most depth subschemas.
func (n *node) appendChoices(choices []string, depth int) []string {
	add := func(choice string) {
		if len(choices) > maxListed || !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	switch {
	case n.enum != nil:
		for i, m := range n.enum {
			if i <= maxListed {
				add(m.String())
			} else {
				choices = append(choices, "") // A member past maxListed is counted, but not printed.
			}
		}
	case n.kinds != allKinds:
		for _, k := range kindNames {
			if n.kinds&k.kind != 0 && k.kind == jsontree.Number && n.integerOnly {
				add("an integer")
			} else if n.kinds&k.kind != 0 {
				add(k.expected)
			}
		}
	case depth > 0 && len(n.unions) > 0:
		for _, branch := range n.unions[0].branches {
			choices = branch.appendChoices(choices, depth-1)
		}
	case depth > 0 && len(n.allOf) > 0:
		return n.allOf[0].appendChoices(choices, depth-1)
	default:
		add("a value")
	}
	return choices
}
