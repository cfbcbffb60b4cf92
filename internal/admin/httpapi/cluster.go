package httpapi

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	"path"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

type named struct {
	Name string `json:"name"`
}

func (c *call) sample(trends *schema.Trends, depth schema.Depth) {
	if c.query.Has("lengths_age") {
		trends.Sample(depth, time.Now().UnixMilli())
	}
}

func overview(c *call) (any, error) {
	document, err := c.Reporter.Overview(c.ctx, c.user)
	if err != nil {
		return nil, err
	}
	c.sample(&document.QueueTotals.Trends, document.QueueTotals.Depth)
	return c.trim(document), nil
}

func whoami(c *call) (any, error) {
	return struct {
		named
		Tags     []catalog.Tag `json:"tags"`
		Internal bool          `json:"is_internal_user"`
	}{named{c.user.Name}, c.user.Tags, true}, nil
}

func clusterName(c *call) (any, error) {
	return read(c, func(cat *catalog.Catalog) (named, bool) { return named{cat.ClusterName()}, true })
}

func putClusterName(c *call, body named) (any, error) {
	if err := definitions.CheckName("the cluster's name", body.Name); err != nil {
		return nil, badRequest(err)
	}
	return noContent, c.change(catalog.Command{SetParameter: catalog.TextParameter(catalog.ClusterNameParameter, body.Name)}, nil)
}

func nodes(c *call) ([]schema.Node, error) { return c.Reporter.Nodes(c.ctx) }

func node(c *call) ([]schema.Node, error) {
	all, err := nodes(c)
	return slices.DeleteFunc(all, func(n schema.Node) bool { return n.Name != c.name() }), err
}

func globalParameters(c *call) ([]schema.Parameter, error) {
	return read(c, func(cat *catalog.Catalog) ([]schema.Parameter, bool) { return definitions.GlobalParameters(cat), true })
}

func (c *call) hasParameter(cat *catalog.Catalog) bool {
	return cat.Parameter(c.name()) != nil && !definitions.IsHistory(c.name())
}

func globalParameter(c *call) (any, error) {
	return read(c, func(cat *catalog.Catalog) (*catalog.Parameter, bool) {
		return cat.Parameter(c.name()), c.hasParameter(cat)
	})
}

// guardID keeps the cluster's id, which is also the name of a cluster that has no other.
func (c *call) guardID() error {
	if c.name() == catalog.ClusterIDParameter {
		return report.Refusal("the cluster's id cannot be changed or deleted")
	} else if definitions.IsHistory(c.name()) {
		return report.Refusal("the cluster keeps its record of imports under that name")
	}
	return nil
}

func putGlobalParameter(c *call) (any, error) {
	var body schema.Parameter
	if err := cmp.Or(c.guardID(), c.decode(&body)); err != nil {
		return nil, err
	}
	body.Name = c.name()
	parameter, err := definitions.ReadGlobalParameter(&body)
	if err != nil {
		return nil, badRequest(err)
	}
	return c.store(catalog.Command{SetParameter: parameter}, nil, c.hasParameter)
}

func deleteGlobalParameter(c *call) (any, error) {
	if err := c.guardID(); err != nil {
		return nil, err
	}
	return c.remove(catalog.Command{SetParameter: &catalog.Parameter{Name: c.name()}}, c.hasParameter)
}

func metrics(c *call) (any, error) {
	c.Metrics.ServeHTTP(c.w, c.request)
	return written{}, nil
}

// profile leaves out the command line, which may hold secrets.
func profile(c *call) (any, error) {
	handlers := map[string]http.HandlerFunc{"profile": pprof.Profile, "trace": pprof.Trace, "symbol": pprof.Symbol, "cmdline": http.NotFound}
	if handle := handlers[path.Base(c.request.URL.Path)]; handle != nil {
		handle(c.w, c.request)
	} else {
		pprof.Index(c.w, c.request)
	}
	return written{}, nil
}
