package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

// errDevice is in the chain of damage that the device has reported. Unlike a bad checksum, that may pass.
var errDevice = errors.New("the device cannot read it")

// pageSize is the unit in which a device fails to read.
const pageSize = 4096

// readAround fills data, but leaves zeros for the pages that the device cannot read. It returns their offsets and the first error.
func readAround(file disk.File, data []byte, offset int64) (n int, unreadable []int64, err error) {
	if n, err = file.ReadAt(data, offset); err == nil || errors.Is(err, io.EOF) {
		return n, nil, nil
	}
	for n, err = 0, nil; n < len(data); {
		at := offset + int64(n)
		page := data[n:min(n+int(pageSize-at%pageSize), len(data))]
		got, failure := file.ReadAt(page, at)
		if errors.Is(failure, io.EOF) {
			return n + got, unreadable, err
		} else if failure != nil {
			clear(page)
			unreadable, err = append(unreadable, at), cmp.Or(err, failure)
		}
		n += len(page)
	}
	return n, unreadable, err
}

// asDamage turns the failures to open a file that are damage into that. Others, such as a lack of descriptors, stay as they are.
func asDamage(path string, err error) error {
	switch {
	case errors.Is(err, ErrDamaged):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return damage(path, "the file is missing")
	case disk.Unreadable(err):
		return deviceDamage(path, err)
	default:
		return err
	}
}

// An inspection is a segment read whole. It trusts no header whose block is not intact.
type inspection struct {
	data   []byte
	blocks []intactBlockAt
	held   message.Set
	// fault is the first damage, or nil.
	fault error
}

type intactBlockAt struct {
	ids         message.Range
	offset, end int64
}

// inspectSegment reads the first bytes of a segment. Its error is one that says nothing about the file.
func inspectSegment(directory disk.Directory, number uint64, length int64, ids message.Range) (found inspection, err error) {
	name := fileName(segmentPrefix, number)
	path := directory.Path(name)
	err = asDamage(path, withFile(directory.Open, name, func(file disk.File) error {
		size, err := file.Size()
		if err != nil {
			return err
		}
		found.data = make([]byte, min(size, length))
		if _, _, err := readAround(file, found.data, 0); err != nil {
			found.fault = deviceDamage(path, err)
		}
		return nil
	}))
	if err = cmp.Or(err, checkSegmentHeader(path, found.data)); err != nil && !errors.Is(err, ErrDamaged) {
		return found, err
	}
	found.fault = cmp.Or(found.fault, err)
	for offset := int64(segmentHeaderSize); offset < length; {
		block, ok := findBlockIn(found.data, number, offset, ids)
		if (!ok || block.offset > offset) && found.fault == nil {
			found.fault = damage(path, "the block at offset %d is cut short or fails its checksum", offset)
		}
		if !ok {
			break
		}
		found.blocks = append(found.blocks, block)
		found.held.Add(block.ids)
		offset, ids.First = block.end, block.ids.End
	}
	return found, nil
}

// findBlockIn returns the first intact block, from an offset on, that lies within some ids.
func findBlockIn(data []byte, number uint64, offset int64, ids message.Range) (intactBlockAt, bool) {
	for ; offset+blockHeaderSize <= int64(len(data)); offset++ {
		rest := data[offset:]
		size, held := parseBlockHeader(rest)
		if held.First >= ids.First && held.First < held.End && held.End <= ids.End && size >= blockHeaderSize && size <= int64(len(rest)) &&
			intactBlock(rest[:size], number, held) {
			return intactBlockAt{held, offset, offset + size}, true
		}
	}
	return intactBlockAt{}, false
}

func (i *inspection) block(at intactBlockAt) block {
	return block{ids: at.ids, data: i.data[at.offset+blockHeaderSize : at.end]}
}

// placeOf returns the first intact block that ends above an id.
func (i *inspection) placeOf(id message.ID) (blockPlace, bool) {
	for _, block := range i.blocks {
		if block.ids.End > id {
			return blockPlace{block.ids.First, block.offset}, true
		}
	}
	return blockPlace{}, false
}

// lacks returns the live ids of a range that no intact block holds.
func (i *inspection) lacks(live *message.Set, ids message.Range) (lost message.Set) {
	for part := range live.Within(ids) {
		lost.Add(part)
	}
	lost.RemoveAll(&i.held)
	return lost
}

// faultOf also covers a segment that was written anew without some messages, and so is intact.
func (i *inspection) faultOf(directory disk.Directory, g *segment, lost *message.Set) error {
	if i.fault == nil && lost.Len() > 0 {
		return damage(directory.Path(fileName(segmentPrefix, g.number)), "it lacks %d messages", lost.Len())
	}
	return i.fault
}
