package disks_test

import (
	"bytes"
	"errors"
	"flag"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

var seed = flag.Uint64("seed", 1, "draws the offsets of the damage")

// A fileKind is as much of a format as it takes to aim at its parts.
type fileKind struct {
	pattern string
	// header is a size with the checksum. Batches begin on multiples of alignment, and the last is only the proof of the one before.
	header, alignment int
	// lead is the part of the header that has the version, with its checksum.
	lead int
}

const versionOffset = 8

var (
	identity       = fileKind{pattern: "node.json"}
	identityMirror = fileKind{pattern: "node.mirror"}
	catalogLog     = fileKind{"catalog.log", 40, 512, 40}
	catalogMirror  = fileKind{"catalog.mirror", 40, 512, 40}
	journal        = fileKind{"messages/journal-*", 64, 4096, 64}
	segment        = fileKind{"messages/segment-*", 28, 0, 16}
)

func (k fileKind) name() string { return strings.TrimSuffix(filepath.Base(k.pattern), "-*") }

// A place is a part of a file.
type place string

const (
	version    place = "version"
	header     place = "header"
	firstBatch place = "first batch"
	middle     place = "middle"
	lastBatch  place = "last batch"
)

// offset draws a byte that means something: beyond the header, zeros may be padding.
func (k fileKind) offset(random *rand.Rand, data []byte, where place) int {
	first, end := max(k.header, k.alignment), len(bytes.TrimRight(data, "\x00"))
	if k.alignment > 0 {
		end = len(bytes.TrimRight(data[:end-end%k.alignment], "\x00"))
	}
	switch {
	case where == version && k.header == 0:
		return bytes.IndexAny(data, "123456789")
	case where == version:
		return versionOffset
	case where == header:
		return random.IntN(max(k.header, 16))
	case where == firstBatch:
		end = first + 32
	case where == lastBatch:
		first = end - 16
	}
	for {
		if offset := first + random.IntN(end-first); data[offset] != 0 {
			return offset
		}
	}
}

// A harm is a flipped bit, or a cut.
type harm struct {
	cut   bool
	where place
}

var harms = []harm{{false, version}, {false, header}, {false, firstBatch}, {false, middle}, {false, lastBatch}, {true, header}, {true, middle}, {true, lastBatch}}

func (h harm) String() string {
	if h.cut {
		return "cut in " + string(h.where)
	}
	return "bit in " + string(h.where)
}

func draw(t *testing.T) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
}

func (h harm) apply(t *testing.T, path string, kind fileKind) {
	t.Helper()
	random, data := draw(t), read(t, path)
	offset, bit := kind.offset(random, data, h.where), byte(1)<<random.IntN(8)
	if h.where == version {
		bit = 2 // which looks like a newer format
	}
	t.Logf("seed %d: %v of %s, at offset %d", *seed, h, path, offset)
	if h.cut {
		harness.Check(t, os.Truncate(path, int64(offset)))
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	harness.Check(t, err)
	_, err = file.WriteAt([]byte{data[offset] ^ bit}, int64(offset))
	harness.Check(t, errors.Join(err, file.Close()))
}
