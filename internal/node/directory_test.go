package node

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func TestEveryBitAndEveryCutOfAnIdentityFileIsFound(t *testing.T) {
	made, err := openDataDirectory(t.TempDir(), "n1")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = made.Close() }()
	whole := made.encode()
	outdated := made.identity
	outdated.Cluster++
	var harmed [][]byte
	for bit := range 8 * len(whole) {
		flipped := slices.Clone(whole)
		flipped[bit/8] ^= 1 << (bit % 8)
		if harmed = append(harmed, flipped); bit%8 == 0 {
			harmed = append(harmed, whole[:bit/8])
		}
	}
	expectFound := func(first, second []byte) {
		t.Helper()
		read := &dataDirectory{System: made.System}
		if err := errors.Join(overwrite(made.Path(identityFile), first), overwrite(made.Path(spareIdentityFile), second)); err != nil {
			t.Fatal(err)
		}
		if damage, err := read.readIdentity(); err != nil || len(damage) != 1 || !slices.Equal(read.encode(), whole) {
			t.Fatalf("%s and %s read as %+v, with %v and %v", first, second, read.identity, damage, err)
		}
	}
	for _, data := range harmed {
		expectFound(data, whole)
		expectFound(whole, data)
	}
	expectFound(whole, outdated.encode()) // a crash between the two
}

// overwrite is os.WriteFile without emptying the file first, for which ext4 would wait for the disk.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}
