package warrentest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// get leaves no connection behind, for the sake of tests that look for leaks.
func get[D schema.Status | schema.Queue](n *Node, path string) (document D, err error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(n.ManagementURL() + path)
	if err != nil {
		return document, err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", n.Name(), response.Status)
	} else {
		err = json.NewDecoder(response.Body).Decode(&document)
	}
	return document, errors.Join(err, response.Body.Close())
}

// awaitVoters waits until every node knows the voters, so that the cluster outlives any one of them.
func (c *Cluster) awaitVoters() {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for _, n := range c.Nodes {
		for {
			status, err := get[schema.Status](n, "/api/warren/status")
			if err == nil && status.Voters == min(len(c.Nodes), catalog.MaxVoters) && status.Leader != nil {
				break
			} else if time.Now().After(deadline) {
				c.t.Fatalf("warrentest: the cluster has %d voters after %v: %v", status.Voters, patience, err)
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// Owner returns the node that owns a queue of the vhost "/", or owned it last if it is down.
func (c *Cluster) Owner(queue string) *Node {
	c.t.Helper()
	running := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.run != nil })
	if running < 0 {
		c.t.Fatalf("warrentest: no node runs that could name the owner of queue %q", queue)
	}
	found, err := get[schema.Queue](c.Nodes[running], "/api/queues/%2F/"+url.PathEscape(queue))
	owner := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name() == found.Node })
	if owner < 0 {
		c.t.Fatalf("warrentest: cannot find the owner of queue %q: %v", queue, err)
	}
	return c.Nodes[owner]
}
