package disks_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// An archive leaves out the zeros that end each file, and has the full size in this record.
const sizeRecord = "WARREN.size"

func pack(t *testing.T, directory, archive string) {
	t.Helper()
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	harness.Check(t, fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := read(t, filepath.Join(directory, name))
		kept := bytes.TrimRight(data, "\x00")
		records := map[string]string{sizeRecord: strconv.Itoa(len(data))}
		harness.Check(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(kept)), PAXRecords: records}))
		_, err = writer.Write(kept)
		return err
	}))
	harness.Check(t, errors.Join(writer.Close(), compressor.Close(), os.WriteFile(archive, packed.Bytes(), 0o644)))
}

// unpack returns a node that has an archive's data directory, and does not start it.
func unpack(t *testing.T, archive string) *harness.Node {
	t.Helper()
	node := harness.NewNode(t, "n1")
	decompressor, err := gzip.NewReader(bytes.NewReader(read(t, archive)))
	harness.Check(t, err)
	for reader := tar.NewReader(decompressor); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return node
		}
		harness.Check(t, err)
		data, err := io.ReadAll(reader)
		harness.Check(t, err)
		size, err := strconv.ParseInt(header.PAXRecords[sizeRecord], 10, 64)
		path := filepath.Join(node.DataDirectory, header.Name)
		harness.Check(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600), os.Truncate(path, size)))
	}
}
