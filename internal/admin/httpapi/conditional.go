package httpapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

var errLastAdministrator = report.Refusal(catalog.ErrLastAdministrator.Error())

// replace makes changes that rest on the present users, vhosts or policies. The plan runs on the loop,
// and runs again if another change to one of those records comes first.
func (c *call) replace(plan func(*catalog.Catalog) ([]catalog.Command, error)) error {
	for {
		var commands []catalog.Command
		var refusal error
		err := c.Reporter.Read(func(cat *catalog.Catalog) {
			commands, refusal = plan(cat)
			commands = definitions.Each(commands, cat.Conditional)
		})
		if err := cmp.Or(err, refusal); err != nil {
			return err
		}
		outcomes, err := c.Operator.Propose(c.ctx, commands...)
		if slices.Contains(outcomes, catalog.InUse) {
			return errLastAdministrator
		} else if !slices.Contains(outcomes, catalog.Outdated) {
			return err
		}
	}
}

// entityTag names the state of a record, or is empty if there is none.
func entityTag[Record, Document any](record *Record, describe func(*Record) Document) string {
	if record == nil {
		return ""
	}
	data, _ := json.Marshal(describe(record)) // the API answers with it too
	digest := sha256.Sum256(data)
	return fmt.Sprintf(`"%x"`, digest[:16])
}

// tagged answers with a record and its entity tag. The search returns nil if there is none.
func tagged[Record, Document any](c *call, find func(*catalog.Catalog) *Record, describe func(*Record) Document) (any, error) {
	record, err := read(c, func(cat *catalog.Catalog) (*Record, bool) { return find(cat), find(cat) != nil })
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("ETag", entityTag(record, describe))
	return c.trim(describe(record)), nil
}

// checkConditions lets a client that has read a record replace only that, or create only what is not there.
func (c *call) checkConditions(present string) error {
	names := func(header string) bool {
		for tag := range strings.SplitSeq(strings.Join(c.request.Header.Values(header), ","), ",") {
			// A proxy that compresses marks a tag as weak.
			if tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/"); present != "" && (tag == "*" || tag == present) {
				return true
			}
		}
		return false
	}
	switch {
	case c.request.Header.Get("If-Match") != "" && !names("If-Match"):
		return failure{http.StatusPreconditionFailed, "precondition_failed", "it was changed or deleted meanwhile, so nothing is saved"}
	case names("If-None-Match"):
		return failure{http.StatusPreconditionFailed, "precondition_failed", "it exists already, so nothing is saved"}
	default:
		return nil
	}
}
