package local

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

func (r *repo) isMissing(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err != nil
}

// downloadMissing downloads the named files that are not in the cache. It first checks
// that the disk has space for them and extraBytes more. The caller holds the lock.
func (r *repo) downloadMissing(ctx context.Context, files map[string]repoFile, names []string, extraBytes int64) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !r.isMissing(name) })
	requiredBytes := extraBytes
	for _, name := range names {
		requiredBytes += files[name].Size
		if partial, err := os.Stat(r.getPartialPath(files[name])); err == nil {
			requiredBytes -= partial.Size()
		}
	}
	// If the free space is unknown, a full disk is reported by the write.
	if freeBytes, err := getFreeSpace(r.dir); err == nil && freeBytes < requiredBytes {
		return fmt.Errorf("local: %s needs %d MB of disk space, and %s has %d MB free; free some, or set WIELD_CACHE to another directory",
			r.name, requiredBytes/megabyte, r.dir, freeBytes/megabyte)
	}
	for _, name := range names {
		if err := r.downloadFile(ctx, files[name]); err != nil {
			return fmt.Errorf("local: get %s of %s: %w", name, r.name, err)
		}
	}
	return nil
}

// getPartialPath returns the path at which f is stored until it is complete. The name includes
// the checksum, so that a download never resumes with a different version of the file.
func (r *repo) getPartialPath(f repoFile) string {
	_, checksum := f.newHashAndChecksum()
	return fmt.Sprintf("%s.%08x.part", filepath.Join(r.dir, f.Path), crc32.ChecksumIEEE([]byte(checksum)))
}

// acquireLock waits for exclusive access to the repository's cache directory. The operating
// system releases the lock when its holder exits, so it is never stale.
func (r *repo) acquireLock(ctx context.Context) (io.Closer, error) {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return nil, fmt.Errorf("%w; set WIELD_CACHE to a directory for models", err)
	}
	for first := true; ; first = false {
		lock, err := tryLock(filepath.Join(r.dir, ".lock"))
		if !errors.Is(err, errLocked) {
			return lock, err
		}
		if first {
			fmt.Fprintf(r.progress, "Waiting for another download of %s\n", r.name)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

var errLocked = errors.New("locked")

// downloadFile stores f in the cache. After a failure, its partial file remains for resuming.
func (r *repo) downloadFile(ctx context.Context, f repoFile) error {
	sum, expectedSum := f.newHashAndChecksum()
	path := filepath.Join(r.dir, f.Path)
	part, err := os.OpenFile(r.getPartialPath(f), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer part.Close()
	if err := r.resumeDownload(ctx, part, f); err != nil {
		return fmt.Errorf("%w; run again to resume the download", err)
	}
	size, err := io.Copy(sum, io.NewSectionReader(part, 0, f.Size+1))
	if err := errors.Join(err, part.Sync(), part.Close()); err != nil {
		return err
	}
	if size != f.Size || expectedSum != "" && hex.EncodeToString(sum.Sum(nil)) != expectedSum {
		return errors.Join(errors.New("the file does not match the hub's size and checksum; run again to download it again"), os.Remove(part.Name()))
	}
	return os.Rename(part.Name(), path)
}

// resumeDownload appends the missing bytes of f to part, and retries for as long as each request makes progress.
func (r *repo) resumeDownload(ctx context.Context, part *os.File, f repoFile) (err error) {
	bar := newProgressBar(r.progress, "Downloading "+r.name+"/"+f.Path, f.Size)
	defer bar.endLine()
	for previousSize := int64(-1); ; {
		size, seekErr := part.Seek(0, io.SeekEnd)
		switch {
		case seekErr != nil || size >= f.Size:
			return seekErr
		case size <= previousSize || ctx.Err() != nil:
			return cmp.Or(err, context.Cause(ctx), io.ErrUnexpectedEOF)
		}
		previousSize = size
		err = r.sendGet(ctx, "/"+r.name+"/resolve/main/"+url.PathEscape(f.Path), size, func(body io.Reader, resumed bool) error {
			if !resumed {
				size = 0
			}
			progressWriter := writerFunc(func(p []byte) {
				size += int64(len(p))
				bar.showProgress(size)
			})
			_, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(part, size), progressWriter), io.LimitReader(body, f.Size+1-size))
			return err
		})
	}
}
