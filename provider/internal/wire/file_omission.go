package wire

import (
	"strings"
	"sync/atomic"

	"github.com/wield/wield"
)

// A fileOmissionLevel selects which files of tool results a request omits after a rejection.
// Vendors' messages for a rejected file vary, so a file is identified as the cause only if
// the request succeeds without it. Each level includes the lower ones.
type fileOmissionLevel uint8

const (
	omitNoFiles      fileOmissionLevel = iota
	omitNewDocuments                   // non-image files that the model has not accepted before
	omitNewFiles
	omitAllFiles
)

// A filteredResults value is a message of tool results without the files that one model has rejected.
type filteredResults struct {
	message                 wield.Message
	hasDocuments, hasImages bool // the kinds of non-text file that message still contains
	isAccepted              bool // a request with message has succeeded
}

// filterFiles returns m with a note in place of each file that level omits from a message not yet accepted.
func filterFiles(m wield.Message, level fileOmissionLevel) filteredResults {
	f, parts := filteredResults{message: m}, m.Parts()
	for i, p := range parts {
		r := p.(wield.ToolResult)
		var kept []wield.File
		for _, original := range r.Files {
			switch file := NewFile(original); {
			case file.isText():
			case level >= omitNewFiles || level == omitNewDocuments && !file.IsImage():
				r.Text = strings.TrimPrefix(r.Text+"\n\n"+file.omissionNote(), "\n\n")
				continue
			case file.IsImage():
				f.hasImages = true
			default:
				f.hasDocuments = true
			}
			kept = append(kept, original)
		}
		r.Files = kept
		parts[i] = r
	}
	if level != omitNoFiles {
		f.message = wield.NewMessage(wield.RoleTool, parts...)
	}
	return f
}

// minOmissionLevel returns the lowest level that removes a file from f, or omitNoFiles if it has none.
func (f filteredResults) minOmissionLevel() fileOmissionLevel {
	switch {
	case !f.hasDocuments && !f.hasImages:
		return omitNoFiles
	case f.isAccepted:
		return omitAllFiles
	case f.hasDocuments:
		return omitNewDocuments
	}
	return omitNewFiles
}

// filteredResultsKey is the memo key of a model's filteredResults. They are stored on the message,
// not the model, so that one invalid image does not disable images in other conversations.
type filteredResultsKey struct{ vendor, model, host string }

// A sentResults value is a filteredResults value as one job sends it.
type sentResults struct {
	filteredResults
	memo        *atomic.Pointer[filteredResults]
	omittedFile bool // this job omitted a file
}

// omitRejectedFiles returns m without the files that the model has rejected or that j.omissionLevel omits.
func (j *Job) omitRejectedFiles(m wield.Message) wield.Message {
	key := NewMemoKey(filteredResultsKey{j.Config.Vendor, j.Config.Model, j.Config.Endpoint().URL.Host})
	memo, _ := m.Memo(key, func() (*atomic.Pointer[filteredResults], error) { return new(atomic.Pointer[filteredResults]), nil }) // the function never fails
	s := sentResults{memo: memo}
	if f := s.memo.Load(); f != nil {
		s.filteredResults = *f
	} else {
		s.filteredResults = filterFiles(m, omitNoFiles)
	}
	if level := s.minOmissionLevel(); level != omitNoFiles && level <= j.omissionLevel {
		s.filteredResults, s.omittedFile = filterFiles(s.message, j.omissionLevel), true
	}
	if level := s.minOmissionLevel(); level != omitNoFiles && (j.nextOmissionLevel == omitNoFiles || level < j.nextOmissionLevel) {
		j.nextOmissionLevel = level
	}
	j.sentResults = append(j.sentResults, s)
	return s.message
}

// markFilesAccepted records that the job succeeded, and reports whether it had to omit a file.
func (j *Job) markFilesAccepted() (omittedFile bool) {
	for _, s := range j.sentResults {
		if f := s.filteredResults; !f.isAccepted {
			f.isAccepted = true
			s.memo.Store(&f)
		}
		omittedFile = omittedFile || s.omittedFile
	}
	return omittedFile
}
