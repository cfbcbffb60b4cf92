package disks_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func TestSampleOfEachFormatOpensWhole(t *testing.T) {
	if *writeSample {
		makeSample(t, samplePath(currentFormat))
	}
	t.Parallel()
	for format := 1; format <= currentFormat; format++ {
		node := unpack(t, samplePath(format))
		expectCheck(t, node, 0, "…intact…")
		node.Start()
		expectWholeSample(t, node)
		if node.Stop(); strings.Contains(node.Log(), "level=ERROR") {
			t.Errorf("format %d was opened with errors", format)
		}
		expectCheck(t, node, 0, "…0 messages…intact…")
		// A build that writes a later format must bring its sample.
		harness.Match(t, "node.json", string(read(t, files(t, node, "node.json")[0])), fmt.Sprintf(`…"format": %d,…`, currentFormat))
		for _, pattern := range []string{"catalog.log", "messages/journal-*"} {
			paths := files(t, node, pattern)
			harness.Equal(t, "format of "+pattern, binary.LittleEndian.Uint32(read(t, paths[len(paths)-1])[versionOffset:]), currentFormat)
		}
	}
}

func nextFormat(kind fileKind) uint32 {
	if kind == journal {
		return extendedFormat + 1
	}
	return currentFormat + 1
}

// raiseFormat makes a file begin as the next Warren's would, with a checksum to match.
func raiseFormat(t *testing.T, path string, kind fileKind) {
	t.Helper()
	data, castagnoli := read(t, path), crc32.MakeTable(crc32.Castagnoli)
	if kind.header == 0 {
		data = bytes.Replace(data, fmt.Appendf(nil, `"format": %d`, currentFormat), fmt.Appendf(nil, `"format": %d`, currentFormat+1), 1)
		fields := regexp.MustCompile(`\s|,\s*"checksum": \d+`).ReplaceAll(data, nil)
		data = regexp.MustCompile(`"checksum": \d+`).ReplaceAll(data, fmt.Appendf(nil, `"checksum": %d`, crc32.Checksum(fields, castagnoli)))
	} else {
		checked := kind.lead - crc32.Size
		binary.LittleEndian.PutUint32(data[versionOffset:], nextFormat(kind))
		binary.LittleEndian.PutUint32(data[checked:], crc32.Checksum(data[:checked], castagnoli))
	}
	harness.Check(t, os.WriteFile(path, data, 0o600))
}

func TestNewerFormatIsRefusedByNameAndNothingIsTouched(t *testing.T) {
	t.Parallel()
	refused := func(t *testing.T, node *harness.Node, path string, kind fileKind) {
		raiseFormat(t, path, kind)
		version := fmt.Sprint("format version ", nextFormat(kind))
		expectRefusal(t, node, path, version, "run a newer Warren")
		expectCheck(t, node, 1, "…"+path+"…"+version+"…")
	}
	for _, kind := range []fileKind{identity, identityMirror, catalogLog, catalogMirror, journal, segment} {
		t.Run(kind.name(), func(t *testing.T) {
			t.Parallel()
			node := unpack(t, samplePath(currentFormat))
			refused(t, node, files(t, node, kind.pattern)[0], kind)
		})
	}
	t.Run("segment that the journal does not list", func(t *testing.T) {
		t.Parallel()
		node := unpack(t, samplePath(currentFormat))
		path := filepath.Join(node.DataDirectory, "messages", "segment-000000000099")
		harness.Check(t, os.WriteFile(path, read(t, files(t, node, segment.pattern)[0]), 0o600))
		refused(t, node, path, segment)
	})
}
