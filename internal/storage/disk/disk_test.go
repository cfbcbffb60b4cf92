package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func check(t fataler, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openSystem(t *testing.T, path string) *System {
	t.Helper()
	system, err := OpenSystem(path)
	check(t, err)
	t.Cleanup(func() { _ = system.Close() }) // some tests have closed it
	return system
}

// contents reads every file.
func contents(t fataler, directory Directory) map[string]string {
	t.Helper()
	names, err := directory.List()
	if check(t, err); !slices.IsSorted(names) {
		t.Fatal("the names are not sorted:", names)
	}
	files := map[string]string{}
	for _, name := range names {
		file, err := directory.Open(name)
		check(t, err)
		size, sizeErr := file.Size()
		data, readErr := io.ReadAll(io.NewSectionReader(file, 0, size))
		check(t, sizeErr, readErr, file.Close())
		files[name] = string(data)
	}
	return files
}

// The store's tests prove something only if Memory does what a real directory does.
func TestMemoryBehavesLikeTheSystem(t *testing.T) {
	system := openSystem(t, filepath.Join(t.TempDir(), "made", "anew"))
	rapid.Check(t, func(t *rapid.T) {
		for name := range contents(t, system) {
			check(t, system.Remove(name))
		}
		memory, names, sizes := NewMemory(), rapid.SampledFrom([]string{"a", "b", "c"}), rapid.IntRange(1, 200)
		// both applies an operation to each directory, and compares the results.
		both := func(t *rapid.T, operation func(d Directory, name string) (any, error)) {
			name := names.Draw(t, "name")
			want, wantErr := operation(system, name)
			got, err := operation(memory, name)
			if got != want || (err == nil) != (wantErr == nil) ||
				errors.Is(err, fs.ErrNotExist) != errors.Is(wantErr, fs.ErrNotExist) || errors.Is(err, io.EOF) != errors.Is(wantErr, io.EOF) {
				t.Fatalf("got %v, %v; the system gives %v, %v", got, err, want, wantErr)
			}
		}
		bothFiles := func(t *rapid.T, open func(Directory, string) (File, error), operation func(File) (any, error)) {
			both(t, func(d Directory, name string) (any, error) {
				file, err := open(d, name)
				if err != nil {
					return nil, err
				}
				result, err := operation(file)
				return result, errors.Join(err, file.Close())
			})
		}
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) { bothFiles(t, Directory.Create, func(f File) (any, error) { return f.Size() }) },
			"write": func(t *rapid.T) {
				data, offset := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "data"), sizes.Draw(t, "offset")-1
				bothFiles(t, Directory.Open, func(f File) (any, error) { return f.WriteAt(data, int64(offset)) })
			},
			"read": func(t *rapid.T) {
				size, offset := sizes.Draw(t, "size"), sizes.Draw(t, "offset")-1
				bothFiles(t, Directory.Open, func(f File) (any, error) {
					data := make([]byte, size)
					n, err := f.ReadAt(data, int64(offset))
					return string(data[:n]), err
				})
			},
			"resize": func(t *rapid.T) {
				size := sizes.Draw(t, "size")
				bothFiles(t, Directory.Open, func(f File) (any, error) { return nil, f.Resize(int64(size)) })
			},
			"rename": func(t *rapid.T) {
				to := names.Draw(t, "to")
				both(t, func(d Directory, name string) (any, error) { return nil, d.Rename(name, to) })
			},
			"remove": func(t *rapid.T) { both(t, func(d Directory, name string) (any, error) { return nil, d.Remove(name) }) },
			"": func(t *rapid.T) {
				if got, want := contents(t, memory), contents(t, system); !maps.Equal(got, want) {
					t.Fatalf("got %q; the system holds %q", got, want)
				}
			},
		})
	})
}

func TestSystemSyncsAndNamesTheFileWhenItCannot(t *testing.T) {
	system := openSystem(t, t.TempDir())
	file, err := system.Create("a")
	check(t, err)
	check(t, file.Sync(), system.Sync(), file.Close())
	if failure, ok := errors.AsType[*fs.PathError](file.Sync()); !ok || failure.Path != system.Path("a") {
		t.Errorf("syncing a closed file gives %v", failure)
	}
	if free, err := system.Free(); err != nil || free <= 0 {
		t.Errorf("%d bytes are free, %v", free, err)
	}
}

func TestLockIsHeldUntilClose(t *testing.T) {
	path := t.TempDir()
	first, second := openSystem(t, path), openSystem(t, path)
	check(t, first.Lock())
	if err := second.Lock(); !errors.Is(err, ErrLocked) {
		t.Errorf("the second lock gives %v", err)
	}
	check(t, first.Close(), second.Lock())
}
