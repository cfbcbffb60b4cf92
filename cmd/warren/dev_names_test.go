package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// dev names its files after its nodes, so it must take a name from nobody.
func TestDevTakesNoNameIntoAPath(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dev := startDev(t, portsForTest(t), "env", "WARREN_NAME=../up", "warren", "dev", "--nodes", "1", "--data-dir", filepath.Join(root, "dev"))
	dev.expect(clusterReady)
	dev.declare(1, "../../up")
	for _, line := range []string{"start ../up", "kill n1/../../up"} {
		dev.send(line + "\n")
		dev.expect(`there is no node ".*up"`)
	}
	dev.send("quit\n")
	dev.expectExit(0)
	for directory, want := range map[string]string{root: "[d dev/]", filepath.Join(root, "dev"): "[- dev.json d n1/ - n1.log]"} {
		if entries, err := os.ReadDir(directory); err != nil || fmt.Sprint(entries) != want {
			t.Errorf("%s holds %v (%v), want %s", directory, entries, err, want)
		}
	}
}
