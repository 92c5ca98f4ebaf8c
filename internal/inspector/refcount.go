package inspector

import "sync/atomic"

// A refCounted value is closed when its last reference is released, so that a rebuild or a
// new model does not interrupt a call that is running.
type refCounted[T any] struct {
	value    T
	onClose  func()
	refCount atomic.Int32
}

// newRefCounted returns value with one reference.
func newRefCounted[T any](value T, onClose func()) *refCounted[T] {
	return (&refCounted[T]{value: value, onClose: onClose}).addRef()
}

func (s *refCounted[T]) addRef() *refCounted[T] {
	s.refCount.Add(1)
	return s
}

func (s *refCounted[T]) releaseRef() {
	if s != nil && s.refCount.Add(-1) == 0 {
		s.onClose()
	}
}
