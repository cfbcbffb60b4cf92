package report

import (
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

func TestACopyThatLeavesTheFormerOwnerIsNoChangeOfOwner(t *testing.T) {
	record := &catalog.Queue{Grant: catalog.Grant{Owner: 1}, Copies: []ident.Node{1, 2}}
	v := &View{Names: map[ident.Node]string{1: "n1", 2: "n2", 3: "n3"}}
	plan := v.DescribeMoves(record, record.MovesTo(&placement.Queue{Owner: 2, Copies: []ident.Node{2, 3}}), nil)
	if len(plan) != 2 || plan[0].To != "n2" || !plan[0].Owner || plan[1].To != "n3" || plan[1].Owner {
		t.Fatalf("want n2 to become the owner, and n3 to get only a copy: %+v", plan)
	}
}
