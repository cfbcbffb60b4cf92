//go:build !linux

package disk

func (f systemFile) Resize(size int64) error { return f.Truncate(size) }
