package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/wield/wield"
)

// A File is a [wield.File] with a normalized media type.
type File wield.File

// NewFile normalizes the media type of f. If it is empty, it is detected from f.Data, or else from the extension of f.URL.
func NewFile(f wield.File) File {
	switch {
	case f.MediaType != "":
	case f.URL == "":
		f.MediaType = http.DetectContentType(f.Data)
	default:
		address, _, _ := strings.Cut(f.URL, "?")
		f.MediaType = mime.TypeByExtension(path.Ext(address))
	}
	mediaType, _, _ := strings.Cut(f.MediaType, ";")
	f.MediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if f.MediaType == "image/jpg" {
		f.MediaType = "image/jpeg"
	}
	if len(f.Data) > 0 {
		f.URL = ""
	}
	return File(f)
}

// IsImage reports whether f is an image in a format that every vendor with vision reads.
func (f File) IsImage() bool {
	switch f.MediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// IsPDF reports whether f is a PDF.
func (f File) IsPDF() bool { return f.MediaType == "application/pdf" }

// Base64 returns the file's data in base64.
func (f File) Base64() string { return base64.StdEncoding.EncodeToString(f.Data) }

// URLOrData returns the file's URL, or a data URL if it has none.
func (f File) URLOrData() string {
	if f.URL != "" {
		return f.URL
	}
	return "data:" + f.MediaType + ";base64," + f.Base64()
}

// PDFName returns the file name to send with a PDF, since OpenAI requires one.
func (f File) PDFName() string { return cmp.Or(f.Name, "document.pdf") }

func (f File) isText() bool {
	t := f.MediaType
	return f.URL == "" && (strings.HasPrefix(t, "text/") || strings.HasSuffix(t, "json") || strings.HasSuffix(t, "yaml") ||
		strings.HasSuffix(t, "+xml") || strings.HasSuffix(t, "/xml"))
}

func (f File) String() string {
	s := cmp.Or(f.MediaType, "no known media type")
	if f.URL != "" {
		s += ", by URL"
	}
	if f.Name != "" {
		return fmt.Sprintf("the file %q (%s)", f.Name, s)
	}
	return "a file (" + s + ")"
}

// omissionNote returns the text that replaces a tool's file when the file is not sent.
func (f File) omissionNote() string {
	return "[The tool also gave " + f.String() + ", which cannot be shown to you.]"
}

// A BlockEncoder converts text and files to one wire's content blocks.
type BlockEncoder[T any] struct {
	Text func(string) T
	File func(File) (block T, ok bool) // ok is false if the vendor does not accept the file
}

func (b BlockEncoder[T]) encodeFile(f File) (T, bool) {
	if f.isText() { // every model accepts text, but few accept it as a file
		return b.Text("Contents of " + f.String() + ":\n\n" + string(f.Data)), true
	}
	return b.File(f)
}

// EncodeParts returns the blocks of a user or system message. There is at least one, and none is blank.
func (b BlockEncoder[T]) EncodeParts(parts []wield.Part) ([]T, error) {
	blocks := make([]T, 0, len(parts))
	for _, p := range parts {
		switch p := p.(type) {
		case wield.Text:
			if !IsBlank(string(p)) {
				blocks = append(blocks, b.Text(string(p)))
			}
		case wield.File:
			f := NewFile(p)
			block, ok := b.encodeFile(f)
			if !ok {
				return nil, fmt.Errorf("this vendor does not accept %s; give the bytes and media type of text, or of an image or PDF if the model supports those", f)
			}
			blocks = append(blocks, block)
		}
	}
	if len(blocks) == 0 {
		blocks = append(blocks, b.Text(EmptyMessageText))
	}
	return blocks, nil
}

// EncodeFiles returns the blocks for the files of r. A file that the vendor does not accept
// becomes a note, since the tool has already run and the history must remain valid.
func (b BlockEncoder[T]) EncodeFiles(r wield.ToolResult) []T {
	var blocks []T
	for _, file := range r.Files {
		f := NewFile(file)
		block, ok := b.encodeFile(f)
		if !ok {
			block = b.Text(f.omissionNote())
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// EncodeResult returns the content of r: its text as a string, or blocks if it has files.
func (b BlockEncoder[T]) EncodeResult(r wield.ToolResult) any {
	switch {
	case len(r.Files) == 0:
		return r.Text
	case IsBlank(r.Text):
		return b.EncodeFiles(r)
	}
	return append([]T{b.Text(r.Text)}, b.EncodeFiles(r)...)
}

// EncodeCaption returns the block that introduces the files of r, where they are sent outside the result.
func (b BlockEncoder[T]) EncodeCaption(r wield.ToolResult) T {
	return b.Text("The result of " + EncodeName(r.Name) + " came with this:")
}

// EncodeContent returns a message's content: a string if parts is a single text, and otherwise blocks.
func (b BlockEncoder[T]) EncodeContent(parts []wield.Part) (any, error) {
	if text, ok := parts[0].(wield.Text); ok && len(parts) == 1 {
		return string(text), nil
	}
	return b.EncodeParts(parts)
}
