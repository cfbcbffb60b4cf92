package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"strconv"
	"strings"
)

// Every file's header has one of these versions. A journal file has extendedVersion from the first spool, extended entry
// or message of AMQP 1.0 on, so the first release can still open a directory that has had none.
const (
	formatVersion   = 1
	extendedVersion = 2
)

var (
	journalMagic = [8]byte{'W', 'A', 'R', 'R', 'E', 'N', 'J', 'L'}
	segmentMagic = [8]byte{'W', 'A', 'R', 'R', 'E', 'N', 'S', 'G'}

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

const (
	journalPrefix = "journal-"
	segmentPrefix = "segment-"
	spareName     = "spare"
)

func fileName(prefix string, number uint64) string { return fmt.Sprintf("%s%012d", prefix, number) }

func fileNumber(prefix, name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(name, prefix), 10, 64)
	return number, err == nil && name == fileName(prefix, number)
}

// checksum is a CRC-32C that also depends on where the data belongs, so that
// intact data in the wrong place does not pass.
func checksum(data []byte, place ...uint64) uint32 {
	var seed uint32
	for _, number := range place {
		seed = (seed^uint32(number))*0x9E3779B1 ^ uint32(number>>32)
	}
	return crc32.Update(seed, castagnoli, data)
}

func damage(path, format string, values ...any) error {
	return fmt.Errorf("%w: %s: %s", ErrDamaged, path, fmt.Sprintf(format, values...))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checkFormat checks the magic and version that start every file.
func checkFormat(path string, header []byte, magic [8]byte) error {
	if len(header) < len(magic)+4 || [8]byte(header) != magic {
		return damage(path, "the header is not Warren's")
	}
	if version := order.Uint32(header[len(magic):]); version != formatVersion && (version != extendedVersion || magic != journalMagic) {
		return fmt.Errorf("%s has format version %d, and this Warren reads up to version %d: run a newer Warren", path, version, extendedVersion)
	}
	return nil
}

func deviceDamage(path string, cause error) error {
	return fmt.Errorf("%w: %s: %w: %w", ErrDamaged, path, errDevice, cause)
}
