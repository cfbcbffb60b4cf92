package definitions

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/catalog"
)

func TestTheHistoryIsBoundedAndKeepsTheFilesThatNodesStartWith(t *testing.T) {
	c := catalog.New()
	c.Restore(catalog.Found(catalog.Member{ID: 1}, catalog.DefaultVhost))
	apply := func(commands []catalog.Command) {
		c.Apply(c.Index()+1, &catalog.Batch{Commands: commands}, func(uint64, catalog.Outcome) {})
	}
	var files []*File
	for i := range maxPastFiles + 50 {
		file, err := Parse(fmt.Appendf(nil, `{"queues":[{"name":"q%d"}]}`, i))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
		apply(imported(c, file))
		apply(Started(c, 1, files[:1]))
	}
	const newNode = 2
	got := Unchanged(c, newNode, []*File{files[0], files[1], files[len(files)-maxPastFiles]})
	if kept := len(c.Parameters()); !slices.Equal(got, []bool{true, false, true}) || kept > maxPastFiles+3 {
		t.Errorf("of the first, the second and a late file, %v are remembered, in %d parameters", got, kept)
	}
}
