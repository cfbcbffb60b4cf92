package definitions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// An outline is as much of an element as tells what it is about.
type outline struct {
	identity
	Source, Destination string
	DestinationType     string `json:"destination_type"`
	Durable             schema.Flag
	AutoDelete          schema.Flag `json:"auto_delete"`
}

// An identity is what an import replaces an item by.
type identity struct {
	list                                   string
	Vhost, Name, User, Exchange, Component string
}

// part returns the elements that pick takes. It asks in the order of the sections.
func (f *File) part(pick func(section, outline) bool) *File {
	part := &File{lists: maps.Clone(f.lists), keys: f.keys, digest: f.digest}
	for _, s := range sections {
		part.lists[s.key] = slices.DeleteFunc(slices.Clone(f.lists[s.key]), func(e element) bool {
			o := outline{identity: identity{list: s.key}, Durable: true}
			_ = json.Unmarshal(e.json, &o) // the import names its faults
			return !pick(s, o)
		})
	}
	return part
}

// Without leaves out the users, permissions, policies and parameters that other files define too.
func (f *File) Without(others ...*File) *File {
	if len(others) == 0 {
		return f
	}
	defined := map[identity]bool{}
	for _, other := range others {
		other.part(func(s section, o outline) bool {
			defined[o.identity] = !slices.Contains([]string{"vhosts", "exchanges", "queues", "bindings"}, s.key)
			return false
		})
	}
	return f.part(func(_ section, o outline) bool { return !defined[o.identity] })
}

// Vanished returns the transient and auto-delete queues and exchanges that a cluster lacks, with their bindings,
// or nil if there are none. They go by themselves, so their absence is nobody's decision.
func (f *File) Vanished(c *catalog.Catalog) *File {
	gone := map[identity]bool{}
	has := func(list, vhost, name string) bool { return gone[identity{list: list, Vhost: vhost, Name: name}] }
	part := f.part(func(s section, o outline) (missing bool) {
		switch vhost := c.Vhost(o.Vhost); {
		case vhost == nil:
		case s.key == "exchanges":
			missing = bool(o.AutoDelete) && vhost.Exchange(o.Name) == nil
		case s.key == "queues":
			missing = bool(o.AutoDelete || !o.Durable) && vhost.Queue(o.Name) == nil
		case s.key == "bindings":
			return has("exchanges", o.Vhost, o.Source) || has(o.DestinationType+"s", o.Vhost, o.Destination)
		}
		if missing {
			gone[identity{list: s.key, Vhost: o.Vhost, Name: o.Name}] = true
		}
		return missing
	})
	if len(gone) == 0 {
		return nil
	}
	part.keys, part.digest = nil, ""
	return part
}

// forOneVhost keeps an import from merging several vhosts. It can leave out the others if the file has the one that it goes to.
func (p *plan) forOneVhost(file *File) *File {
	named := map[string]bool{}
	own := file.part(func(s section, o outline) bool {
		if s.clusterWide || o.Vhost == "" {
			return true
		}
		named[o.Vhost] = true
		return o.Vhost == p.Vhost
	})
	if len(named) < 2 {
		return file
	}
	hasOwn := named[p.Vhost]
	delete(named, p.Vhost)
	others := "'" + strings.Join(slices.Sorted(maps.Keys(named)), "', '") + "'"
	if hasOwn {
		p.unsupported = append(p.unsupported, fmt.Sprintf("the items of other vhosts (%s): this import would merge them into '%s'", others, p.Vhost))
	} else {
		p.faults = append(p.faults, fmt.Sprintf("the file has several vhosts (%s), which this import would merge into '%s'; import it into the whole cluster, or export one vhost", others, p.Vhost))
	}
	return own
}
