package disks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestCheckCountsWhatAnIntactDirectoryHolds(t *testing.T) {
	t.Parallel()
	node := unpack(t, samplePath(currentFormat))
	expectUntouched(t, node.DataDirectory, func() {
		expectCheck(t, node, 0, "Node \"n1\" has 126 messages in 3 queues. Its files are intact.\n")
		output, _ := node.Command("check", "--json", node.DataDirectory)
		var document map[string]any
		harness.Check(t, json.Unmarshal([]byte(output), &document))
		harness.Equal(t, "document", fmt.Sprint(document), "map[damage:[] messages:126 name:n1 queues:3]")
	})
}

func TestCheckSaysWhatDamageCostsWhichQueue(t *testing.T) {
	t.Parallel()
	node := unpack(t, samplePath(currentFormat))
	node.FlipBit("segment-", "plain"+client.Label(5))
	expectCheck(t, node, 1, "…segment-…checksum…queue 'plain' in vhost '/' 38 messages\n…found 1 fault;…")
}

func TestCheckNamesAMissingFile(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{identity.pattern, catalogMirror.pattern, segment.pattern, journal.pattern, "messages"} {
		node := unpack(t, samplePath(currentFormat))
		path := files(t, node, pattern)[0]
		if harness.Check(t, os.RemoveAll(path)); pattern == journal.pattern {
			path = "no journal files"
		}
		expectUntouched(t, node.DataDirectory, func() { expectCheck(t, node, 1, "…"+path+"…") })
	}
}

func TestCheckRefusesARunningNode(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	expectCheck(t, node, 1, "…"+node.DataDirectory+" is in use by another process…")
	node.Stop()
	expectCheck(t, node, 0, "…intact…")
}

func TestCheckMakesNoDirectory(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	for range 2 {
		expectUntouched(t, filepath.Dir(node.DataDirectory), func() {
			expectCheck(t, node, 1, "…"+node.DataDirectory+" is not a node's data directory…")
		})
		harness.Check(t, os.MkdirAll(node.DataDirectory, 0o700))
	}
}

func TestCheckSaysThatANodeWillRefuseToStart(t *testing.T) {
	t.Parallel()
	for pattern, cause := range map[string]string{journal.pattern: "no journal files", "messages": "messages", "catalog.*": "nothing is left of the catalog"} {
		node := unpack(t, samplePath(currentFormat))
		for _, path := range files(t, node, pattern) {
			harness.Check(t, os.RemoveAll(path))
		}
		expectCheck(t, node, 1, "…"+cause+"…will refuse to start; restore…")
		expectRefusal(t, node, cause)
	}
}
