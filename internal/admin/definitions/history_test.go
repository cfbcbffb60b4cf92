package definitions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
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

// A loneCatalog is a cluster in which something else may happen right after the first read.
type loneCatalog struct {
	*catalog.Catalog
	meanwhile func()
}

func (l *loneCatalog) Read(read func(*catalog.Catalog)) error {
	read(l.Catalog)
	if meanwhile := l.meanwhile; meanwhile != nil {
		l.meanwhile = nil
		meanwhile()
	}
	return nil
}

func (l *loneCatalog) Propose(_ context.Context, commands ...catalog.Command) (outcomes []catalog.Outcome, _ error) {
	l.Apply(l.Index()+1, &catalog.Batch{Commands: commands}, func(_ uint64, outcome catalog.Outcome) { outcomes = append(outcomes, outcome) })
	return outcomes, nil
}

func TestASlowNodeUndoesNothingWithAFileThatAnotherHasJustImported(t *testing.T) {
	cluster := &loneCatalog{Catalog: catalog.New()}
	cluster.Restore(catalog.Found(catalog.Member{ID: 1}, catalog.DefaultVhost))
	file, err := Parse([]byte(`{"users":[{"name":"ada","password":"old","tags":""}]}`))
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Hashing: auth.SHA256, AtStart: true}
	options.Seen, _ = Copy(cluster)
	cluster.meanwhile = func() {
		if _, err := Import(t.Context(), cluster, file, options); err != nil || cluster.User("ada") == nil {
			t.Fatalf("the quick node has not imported the file: %v", err)
		}
		_, _ = cluster.Propose(t.Context(), catalog.Command{DeleteUser: "ada"})
	}
	if _, err := Import(t.Context(), cluster, file, options); !errors.Is(err, ErrOvertaken) || cluster.User("ada") != nil {
		t.Errorf("got %v, and the deleted user is %v", err, cluster.User("ada"))
	}
}
