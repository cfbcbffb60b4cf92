package definitions

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A cluster remembers its imports in global parameters, which members of every release can store.
// One for each file says when that was last imported, and one for each node which files that last started with.
const (
	historyPrefix = "warren_imported_"
	filePrefix    = historyPrefix + "file_"
	nodePrefix    = historyPrefix + "by_"
	// maxPastFiles bounds the files that are remembered though no node starts with them.
	maxPastFiles = 256
)

// IsHistory reports whether a global parameter is one of these. No list shows them, and no user sets them.
func IsHistory(name string) bool { return strings.HasPrefix(name, historyPrefix) }

// GlobalParameters describes those that are not history.
func GlobalParameters(c *catalog.Catalog) []schema.Parameter {
	shown := slices.DeleteFunc(c.Parameters(), func(p *catalog.Parameter) bool { return IsHistory(p.Name) })
	return Each(shown, func(p *catalog.Parameter) schema.Parameter { return schema.Parameter{Name: p.Name, Value: p.Value} })
}

func recall[T any](c *catalog.Catalog, name string) (value T) {
	if parameter := c.Parameter(name); parameter != nil {
		_ = json.Unmarshal(parameter.Value, &value) // what is unreadable is forgotten
	}
	return value
}

func remember(name string, value any) catalog.Command {
	data, _ := json.Marshal(value) // an index or a list of digests
	return catalog.Command{SetParameter: &catalog.Parameter{Name: name, Value: data}}
}

func importedAt(c *catalog.Catalog, digest string) catalog.Index {
	return recall[catalog.Index](c, filePrefix+digest)
}

func digests(files []*File) []string { return Each(files, func(f *File) string { return f.digest }) }

// Unchanged says of each of the files that a node starts with whether the cluster has imported it. A file counts as changed
// if it takes the place of one that was imported after it, since someone has then put the older file back on this node.
func Unchanged(c *catalog.Catalog, node ident.Node, files []*File) []bool {
	now, last := digests(files), recall[[]string](c, nodePrefix+node.String())
	var replaced catalog.Index
	for _, digest := range last {
		if !slices.Contains(now, digest) {
			replaced = max(replaced, importedAt(c, digest))
		}
	}
	return Each(now, func(digest string) bool {
		return importedAt(c, digest) > replaced || importedAt(c, digest) > 0 && slices.Contains(last, digest)
	})
}

// Started returns the commands that record which files a node has started with.
func Started(c *catalog.Catalog, node ident.Node, files []*File) []catalog.Command {
	if name := nodePrefix + node.String(); !slices.Equal(recall[[]string](c, name), digests(files)) {
		return []catalog.Command{remember(name, digests(files))}
	}
	return nil
}

// imported returns the commands that record an import, and that keep the history within its bound.
func imported(c *catalog.Catalog, file *File) []catalog.Command {
	inUse := map[string]bool{filePrefix + file.digest: true}
	for _, member := range c.Members() {
		if name := nodePrefix + member.ID.String(); member.Health != catalog.Removed {
			inUse[name] = true
			for _, digest := range recall[[]string](c, name) {
				inUse[filePrefix+digest] = true
			}
		}
	}
	past := slices.DeleteFunc(c.Parameters(), func(p *catalog.Parameter) bool { return !IsHistory(p.Name) || inUse[p.Name] })
	// Newest first. A removed node's parameter reads as 0.
	slices.SortStableFunc(past, func(a, b *catalog.Parameter) int {
		return cmp.Compare(recall[catalog.Index](c, b.Name), recall[catalog.Index](c, a.Name))
	})
	commands := []catalog.Command{remember(filePrefix+file.digest, c.Index())}
	for _, parameter := range past[min(len(past), maxPastFiles):] {
		commands = append(commands, catalog.Command{SetParameter: &catalog.Parameter{Name: parameter.Name}})
	}
	return commands
}
