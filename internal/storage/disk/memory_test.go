package disk

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// sectors has one sector full of each letter.
func sectors(letters string) (data []byte) {
	for _, letter := range letters {
		data = append(data, strings.Repeat(string(letter), sectorSize)...)
	}
	return data
}

func create(t *testing.T, m *Memory, name, letters string) File {
	t.Helper()
	file, err := m.Create(name)
	check(t, err)
	write(t, file, 0, letters)
	check(t, file.Sync())
	return file
}

func write(t *testing.T, file File, sector int64, letters string) {
	t.Helper()
	_, err := file.WriteAt(sectors(letters), sector*sectorSize)
	check(t, err)
}

// describe writes a directory as NAME=LETTERS, with _ for a sector of zeros.
func describe(t *testing.T, m *Memory) string {
	t.Helper()
	files := contents(t, m)
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var letters string
		for sector := range slices.Chunk([]byte(files[name]), sectorSize) {
			if !slices.Equal(sector, sectors(string(sector[:1]))) {
				t.Fatalf("%s has a torn sector: %q", name, sector)
			}
			letters += strings.ReplaceAll(string(sector[:1]), "\x00", "_")
		}
		parts = append(parts, name+"="+letters)
	}
	return strings.Join(parts, " ")
}

// expectAfterCuts wants every one of these states, and no other.
func expectAfterCuts(t *testing.T, m *Memory, want ...string) {
	t.Helper()
	before, seen := describe(t, m), map[string]bool{}
	for seed := range uint64(400) {
		after := m.PowerCut(rand.New(rand.NewPCG(seed, 0)))
		state := describe(t, after)
		seen[state] = true
		if replay := describe(t, m.PowerCut(rand.New(rand.NewPCG(seed, 0)))); replay != state {
			t.Fatalf("seed %d gives %q and %q", seed, state, replay)
		}
		if again := describe(t, after.PowerCut(rand.New(rand.NewPCG(seed, 1)))); again != state {
			t.Fatalf("a second cut turns %q into %q", state, again)
		}
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(want))) || describe(t, m) != before {
		t.Errorf("cuts leave %q, want %q", got, want)
	}
}

func TestPowerCutTearsOnlyUnsyncedWrites(t *testing.T) {
	m := NewMemory()
	file := create(t, m, "f", "aa")
	check(t, m.Sync())
	write(t, file, 1, "bc")
	expectAfterCuts(t, m, "f=aa", "f=ab", "f=aa_", "f=ab_", "f=aac", "f=abc")
	check(t, file.Sync())
	expectAfterCuts(t, m, "f=abc")
	check(t, file.Resize(sectorSize))
	expectAfterCuts(t, m, "f=abc", "f=a")
}

func TestNamesLastOnlyOnceTheDirectoryIsSynced(t *testing.T) {
	m := NewMemory()
	create(t, m, "old", "a")
	expectAfterCuts(t, m, "", "old=a")
	create(t, m, "new", "b")
	check(t, m.Sync(), m.Rename("new", "old"))
	expectAfterCuts(t, m, "new=b old=a", "old=b")

	// A removal can outrun the creation that was to make it safe.
	check(t, m.Sync())
	create(t, m, "next", "c")
	check(t, m.Remove("old"))
	expectAfterCuts(t, m, "old=b", "next=c old=b", "next=c", "")
	check(t, m.Sync())
	expectAfterCuts(t, m, "next=c")
}

func TestBeforeChangeSeesAndCanFailEveryChange(t *testing.T) {
	m, refusal := NewMemory(), errors.New("refused")
	file := create(t, m, "f", "a")
	check(t, m.Sync())
	var seen []string
	m.BeforeChange = func(operation, name string) error {
		seen = append(seen, operation+" "+name)
		return refusal
	}
	_, createErr := m.Create("g")
	_, writeErr := file.WriteAt(sectors("b"), 0)
	for index, err := range []error{createErr, writeErr, file.Resize(1), file.Sync(), m.Rename("f", "g"), m.Remove("f"), m.Sync()} {
		if !errors.Is(err, refusal) {
			t.Errorf("change %d gives %v", index, err)
		}
	}
	if got, want := fmt.Sprint(seen), "[create g write f resize f sync f rename f remove f sync .]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	expectAfterCuts(t, m, "f=a")
}

func TestFreeIsWhatTheFilesLeave(t *testing.T) {
	m := NewMemory()
	m.Capacity = 3 * sectorSize
	for index, want := range []int64{sectorSize, 0} {
		create(t, m, fmt.Sprint(index), "aa")
		if free, err := m.Free(); err != nil || free != want {
			t.Errorf("%d bytes are free, want %d; %v", free, want, err)
		}
	}
}
