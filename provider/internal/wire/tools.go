package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
)

// A Function is a tool with its name and schema adapted to a vendor. Its JSON is that of Chat Completions.
type Function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"parameters,omitzero"`
	Strict      bool           `json:"strict,omitzero"`
}

// NewChatTool returns f as a tool of Chat Completions or of Ollama's native wire.
func NewChatTool(f Function) any {
	return struct {
		Type     string   `json:"type"`
		Function Function `json:"function"`
	}{"function", f}
}

// A Declaration is a tool encoded for one wire. It is computed once and memoized on the tool.
type Declaration struct {
	JSON             string // one comma-prefixed item
	Digest           uint64
	Strict           bool
	Optional, Unions int // the counts of optional and union parameters, which strict mode limits

	encodedName, originalName string
	restoreNames              func(args []byte) []byte // restores the original parameter names
}

// A Declarer encodes tools for one wire in one dialect.
type Declarer struct {
	key        any
	dialect    dialect.Dialect
	toWireTool func(Function) any
}

// NewDeclarer returns a Declarer that encodes each tool as the JSON of the result of toWireTool.
func NewDeclarer(wire string, d dialect.Dialect, toWireTool func(Function) any) Declarer {
	type key struct {
		wire    string
		dialect dialect.Dialect
	}
	return Declarer{NewMemoKey(key{wire, d}), d, toWireTool}
}

// Declare returns the declaration of t.
func (d Declarer) Declare(t *wield.Tool) (*Declaration, error) {
	declaration, err := t.Memo(d.key, func() (*Declaration, error) {
		r, err := d.dialect.Rewrite(t.Schema())
		if err != nil {
			return nil, err
		}
		f := Function{EncodeName(t.Name()), t.Description(), r.JSON, r.Strict}
		if f.Name != t.Name() && (len(t.Name()) > maxStemLength || utf8.RuneCountInString(t.Name()) < len(t.Name())) {
			// The encoded name loses information, so the description states the original.
			f.Description = strings.TrimSuffix(t.Name()+": "+f.Description, ": ")
		}
		text, err := EncodeItems(d.toWireTool(f))
		return &Declaration{text, ComputeDigest(text), r.Strict, r.Optional, r.Unions, f.Name, t.Name(), r.Restore}, err
	})
	if err != nil {
		return nil, fmt.Errorf("tool %q: %w", t.Name(), err)
	}
	return declaration, nil
}

// AppendTools appends the job's tools to the open array, and records their encoded names.
func (j *Job) AppendTools(declare func(*wield.Tool) (*Declaration, error)) error {
	j.declared = slices.Grow(j.declared, len(j.Tools))
	renamed := false
	for _, t := range j.Tools {
		d, err := declare(t)
		if err != nil {
			return err
		}
		j.Body.AppendItems(d.JSON)
		j.declared, renamed = append(j.declared, d), renamed || d.encodedName != d.originalName
	}
	if !renamed {
		return nil
	}
	originalNames := make(map[string]string, len(j.declared))
	for _, d := range j.declared {
		if other, found := originalNames[d.encodedName]; found {
			return fmt.Errorf("the tools %q and %q would both be sent as %q; rename one with wield.Name", other, d.originalName, d.encodedName)
		}
		originalNames[d.encodedName] = d.originalName
	}
	return nil
}

// AppendToolArray appends the array of the job's tools, followed by the vendor's hosted tools.
func (j *Job) AppendToolArray(declare func(*wield.Tool) (*Declaration, error)) error {
	j.Body.OpenArray("[")
	err := j.AppendTools(declare)
	j.Body.AppendItems(j.Config.HostedTools)
	j.Body.Append("]")
	return err
}

// findDeclaration returns the declaration of the tool that was sent under name, or nil.
func (j *Job) findDeclaration(name string) *Declaration {
	for _, d := range j.declared {
		if d.encodedName == name {
			return d
		}
	}
	return nil
}

// IsDeclared reports whether a tool was sent under name.
func (j *Job) IsDeclared(name string) bool { return j.findDeclaration(name) != nil }

const (
	maxNameLength  = 64
	nameHashLength = 6
	maxStemLength  = maxNameLength - nameHashLength - 1
)

// EncodeName returns a tool's name in a form that every wire accepts. It depends on no
// other tool, so the encoded history is unchanged when the tool list changes.
func EncodeName(name string) string {
	if IsIdentifier(name, maxNameLength) && !hasInvalidStart(name) {
		return name
	}
	stem := strings.Join(strings.FieldsFunc(name, isNonIdentifierRune), "_")
	if stem == "" || hasInvalidStart(stem) {
		stem = strings.TrimSuffix("tool_"+stem, "_")
	}
	if len(stem) > maxStemLength { // a long name usually starts with its namespace and ends with its verb
		stem = stem[:maxStemLength/3] + "_" + stem[len(stem)-(maxStemLength-maxStemLength/3-1):]
	}
	return stem + "_" + strings.ToLower(HashToAlphanumeric(name, nameHashLength))
}

func hasInvalidStart(name string) bool { return name[0] == '-' || '0' <= name[0] && name[0] <= '9' }

// IsIdentifier reports whether s consists of 1 to maxLength letters, digits, hyphens and underscores.
func IsIdentifier(s string, maxLength int) bool {
	return s != "" && len(s) <= maxLength && !strings.ContainsFunc(s, isNonIdentifierRune)
}

func isNonIdentifierRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// EncodeCallID returns id if it satisfies [IsIdentifier] with maxLength, and otherwise a hash of it.
func EncodeCallID(id string, maxLength int) string {
	if IsIdentifier(id, maxLength) {
		return id
	}
	return "call_" + HashToAlphanumeric(id, 24)
}

// HashToAlphanumeric returns a hash of s as n letters and digits. n is at most 32.
func HashToAlphanumeric(s string, n int) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	sum := sha256.Sum256([]byte(s))
	for i, b := range sum[:n] {
		sum[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(sum[:n])
}

// ComputeDigest returns a hash of text that is the same in every process.
func ComputeDigest(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}
