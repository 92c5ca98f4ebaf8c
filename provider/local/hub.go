package local

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	modelsDir       = "models"
	maxListingBytes = 16 << 20
	stallTimeout    = 2 * time.Minute
)

var (
	repoNamePattern  = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	errNotAccessible = errors.New("check the name; a private or gated model needs HF_TOKEN")
	errStalled       = fmt.Errorf("no data was received for %v", stallTimeout)
)

// A repo is a model's repository on Hugging Face, and its copy in the cache.
type repo struct {
	name, dir       string
	endpoint, token string
	client          *http.Client
	progress        io.Writer
}

func openRepo(name string, progress io.Writer) (*repo, error) {
	if !repoNamePattern.MatchString(name) {
		return nil, fmt.Errorf("local: %q is neither a Hugging Face repository, such as %s, nor the path of a .gguf file", name, Default)
	}
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	return &repo{
		name:     name,
		dir:      filepath.Join(dir, modelsDir, filepath.FromSlash(name)),
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		token:    strings.TrimSpace(os.Getenv("HF_TOKEN")),
		client:   http.DefaultClient, // it drops the token at a redirect to another domain
		progress: cmp.Or(progress, io.Discard),
	}, nil
}

// A repoFile is an entry of the hub's listing of a repository.
type repoFile struct {
	Type, Path string
	Size       int64
	OID        string // Git's id for the file
	LFS        *struct{ OID string }
}

// newHashAndChecksum returns a new hash of the kind that the hub lists for f, and its expected value.
func (f repoFile) newHashAndChecksum() (hash.Hash, string) {
	if f.LFS != nil {
		return sha256.New(), f.LFS.OID
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", f.Size)
	return h, f.OID
}

// listFiles returns the files in the repository's root directory, by name.
func (r *repo) listFiles(ctx context.Context) (map[string]repoFile, error) {
	var entries []repoFile
	err := r.sendGet(ctx, "/api/models/"+r.name+"/tree/main", 0, func(body io.Reader, _ bool) error {
		return json.NewDecoder(io.LimitReader(body, maxListingBytes)).Decode(&entries)
	})
	if err != nil {
		return nil, fmt.Errorf("local: get %s: %w", r.name, err)
	}
	files := make(map[string]repoFile)
	for _, f := range entries {
		if f.Type == "file" && filepath.IsLocal(f.Path) && filepath.Base(f.Path) == f.Path {
			files[f.Path] = f
		}
	}
	return files, nil
}

// sendGet requests path from the hub, starting at the byte offset. It passes the body to
// read, with resumed false if the server sent the entire file instead of a range.
func (r *repo) sendGet(ctx context.Context, path string, offset int64, read func(body io.Reader, resumed bool) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallTimer := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stallTimer.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.endpoint+path, nil)
	if err != nil {
		return fmt.Errorf("HF_ENDPOINT: %w", err)
	}
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := r.client.Do(req)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // after a redirect, the URL holds a signature
		}
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s cannot be reached (HF_ENDPOINT names a mirror): %w", req.URL.Host, err))
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return fmt.Errorf("%s responded with %s (%w)", req.URL.Host, resp.Status, errNotAccessible)
	default:
		return fmt.Errorf("%s responded with %s (try again later)", req.URL.Host, resp.Status)
	}
	resetTimer := writerFunc(func([]byte) { stallTimer.Reset(stallTimeout) })
	if err := read(io.TeeReader(resp.Body, resetTimer), resp.StatusCode == http.StatusPartialContent); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// A writerFunc is a writer that cannot fail.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
