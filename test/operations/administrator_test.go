package operations_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func recoverAdmin(node *harness.Node, arguments ...string) *harness.Invocation {
	return node.Begin(append([]string{"admin", "recover", "--data-dir", node.DataDirectory}, arguments...)...)
}

func expectAccess(t *testing.T, node *harness.Node, user, password string, status int) {
	t.Helper()
	harness.Equal(t, "list of users for "+user+" on "+node.Name, node.Request(url.UserPassword(user, password), "/api/users").Status, status)
}

func TestStoppedNodeGetsAnAdministratorBack(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--default-user", "ops", "--default-pass", "forgotten", "--default-user-tags", "monitoring")
	expectAccess(t, node, "ops", "forgotten", http.StatusUnauthorized)
	node.Stop()

	expect(t, node.Begin("admin", "recover", "ops", "new", "--data-dir", t.TempDir()), 1, "…is not a node's data directory…")
	expect(t, recoverAdmin(node, "ops"), 1, "…no password…")
	expect(t, recoverAdmin(node, "ops", ""), 1, "…password is empty…")
	expect(t, recoverAdmin(node, "ops", "second-chance"), 0, "The node is not running. Its next start makes…")
	harness.Equal(t, "the password on the disk", node.DiskHolds("second-chance"), false)
	node.Start()
	expectAccess(t, node, "ops", "second-chance", http.StatusOK)
	harness.Match(t, "the user", string(node.Request(url.UserPassword("ops", "second-chance"), "/api/whoami").Body), `…["monitoring","administrator"]…`)
	node.AwaitLog("level=WARN", "administrator tag", "user=ops")

	// It happens once, and a later start does not undo a later change.
	expect(t, node.Begin("ctl", "change_password", "ops", "third", "--url", "http://ops:second-chance@"+node.HTTPAddress), 0, "…")
	restart(node)
	expectAccess(t, node, "ops", "third", http.StatusOK)
}

func TestRunningClusterGetsAnAdministratorBack(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	node := cluster.Follower()
	harness.Check(t, os.WriteFile(filepath.Join(node.DataDirectory, "administrator.json"), []byte(`{"name":`), 0o600))
	node.AwaitLog("level=ERROR", "administrator.json is damaged")

	expect(t, recoverAdmin(node, "rescue", "second-chance"), 0, "User \"rescue\" is an administrator, with the new password.\n")
	for _, each := range cluster.Nodes {
		expectAccess(t, each, "rescue", "second-chance", http.StatusOK)
	}
}
