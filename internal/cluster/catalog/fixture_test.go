package catalog_test

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const vhost = catalog.DefaultVhost

// A cluster is a catalog, and the test that drives it.
type cluster struct {
	*catalog.Catalog
	t rapid.TB
}

// newCluster has nodes 1 and 2, named n1 and n2, in boots 1 and 2.
func newCluster(t rapid.TB) cluster {
	c := cluster{catalog.New(), t}
	c.Restore(catalog.Found(catalog.Member{ID: 1, Name: "n1"}, vhost, catalog.Command{PutUser: &catalog.User{Name: "guest"}}))
	c.register(1)
	c.expect(catalog.Done, join(2, "n2"))
	c.register(2)
	c.TakeChanges()
	return c
}

type result struct {
	number  uint64
	outcome catalog.Outcome
}

// apply encodes the batch and reads it back, as Raft does.
func (c cluster) apply(batch catalog.Batch) (results []result) {
	c.t.Helper()
	decoded, err := catalog.Decode[catalog.Batch](batch.Encode())
	if err != nil {
		c.t.Fatal(err)
	}
	c.Apply(c.Index()+1, decoded, func(number uint64, outcome catalog.Outcome) { results = append(results, result{number, outcome}) })
	return results
}

func (c cluster) expectFrom(node ident.Node, want catalog.Outcome, command catalog.Command) {
	c.t.Helper()
	batch := catalog.Batch{Node: node, Commands: []catalog.Command{command}}
	if got := c.apply(batch); len(got) != 1 || got[0].outcome != want {
		c.t.Fatalf("%s: got %+v, want outcome %d", batch.Encode(), got, want)
	}
}

func (c cluster) expect(want catalog.Outcome, command catalog.Command) {
	c.t.Helper()
	c.expectFrom(1, want, command)
}

func (c cluster) registration(node ident.Node) catalog.Command {
	return catalog.Command{Register: &catalog.Register{Previous: c.Member(node).Boot, Token: uint64(c.Index()), Protocol: catalog.Protocol}}
}

func (c cluster) register(node ident.Node) {
	c.t.Helper()
	c.expectFrom(node, catalog.Done, c.registration(node))
}

func (c cluster) verdict(node ident.Node, health catalog.Health) catalog.Command {
	return catalog.Command{Verdict: &catalog.Verdict{Node: node, Boot: c.Member(node).Boot, Health: health}}
}

func (c cluster) queueNames() string {
	var names []string
	for _, queue := range c.Queues() {
		names = append(names, queue.Name)
	}
	return fmt.Sprint(names)
}

func join(node ident.Node, name string) catalog.Command {
	return catalog.Command{Join: &catalog.Member{ID: node, Name: name}}
}

func declareQueue(name string, exclusive catalog.Connection) catalog.Command {
	return catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: catalog.Definition{Vhost: vhost, Name: name, Durable: true, Exclusive: exclusive}}}
}
