package schema

// maxDefaultBytes limits the size of the nested defaults that are added to a default.
const maxDefaultBytes = 1 << 20

type defaultState uint8

const (
	defaultUnresolved defaultState = iota
	defaultResolving
	defaultCyclic // The default contains itself.
	defaultResolved
)

// resolveDefaults computes, at compile time, the value that each absent property
// gets. If isValid is not nil, a default must also satisfy it.
func resolveDefaults(compiled *compiledSchema, nodes []*node, isValid func(*node, *value) bool) {
	r := newReader(compiled, nil, 0)
	defer r.releaseToPool()
	r.isValid = isValid
	for _, n := range nodes {
		for i := range n.props {
			r.getDefault(&n.props[i])
		}
	}
}

// getDefault returns the default of p, or nil. It resolves the default on first use.
func (r *reader) getDefault(p *property) *value {
	switch p.defaultState {
	case defaultUnresolved:
		p.defaultState = defaultResolving
		r.resolveDefault(p)
		p.defaultState = defaultResolved
	case defaultResolving:
		p.defaultState = defaultCyclic
	}
	if r.noDefaults {
		return nil
	}
	return p.defaultValue
}

func (r *reader) resolveDefault(p *property) {
	n := p.schema
	for n.defaultValue == nil && len(n.allOf) == 1 {
		n = n.allOf[0]
	}
	if n.defaultValue == nil {
		return
	}
	bytesBefore := r.addedBytes
	o := r.tryConform(p.schema, n.defaultValue)
	nestedBytes := r.addedBytes - bytesBefore
	r.addedBytes = bytesBefore
	if o.failureCount > 0 || p.defaultState == defaultCyclic || nestedBytes > maxDefaultBytes || r.isValid != nil && !r.isValid(p.schema, o.v) {
		return
	}
	p.defaultValue = o.v.WithKey(p.name)
	p.defaultSize = len(p.name) + len(`,"":`) + len(o.v.Append(nil))
}
