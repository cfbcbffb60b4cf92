package devcluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func TestSettled(t *testing.T) {
	for _, test := range []struct {
		name     string
		roles    string // of n1, n2 and so on; "-" marks one that is not running
		expected int
		want     bool
	}{
		{"alone", "leader", 1, true},
		{"others have yet to join", "leader", 3, false},
		{"another has no vote yet", "leader voter learner", 3, false},
		{"all vote", "leader voter voter", 3, true},
		{"no leader", "voter voter voter", 1, false},
		{"itself has no vote yet", "learner leader voter", 1, false},
		{"the sixth gets no vote", "learner leader voter voter voter voter", 6, true},
		{"back while another is stopped", "voter leader -voter", 1, true},
		{"itself is not running yet", "-voter leader voter", 1, false},
	} {
		var view []schema.Node
		for index, role := range strings.Fields(test.roles) {
			role, absent := strings.CutPrefix(role, "-")
			view = append(view, schema.Node{Name: fmt.Sprint("n", index+1), Role: role, Running: !absent})
		}
		if got := settled(view, "n1", test.expected); got != test.want {
			t.Errorf("%s: settled is %t", test.name, got)
		}
	}
}
