package disks_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// eachHarm runs a test on samples in which one file of each kind has been damaged, and warren check has said so.
func eachHarm(t *testing.T, kinds []fileKind, test func(t *testing.T, node *harness.Node, done harm, paths []string)) {
	for _, each := range harms {
		t.Run(each.String(), func(t *testing.T) {
			t.Parallel()
			node := unpack(t, samplePath(currentFormat))
			var paths []string
			named := "…"
			for _, kind := range kinds {
				found := files(t, node, kind.pattern)
				path := found[draw(t).IntN(len(found))]
				each.apply(t, path, kind)
				paths, named = append(paths, path), named+path+"…"
			}
			expectUntouched(t, node.DataDirectory, func() { expectCheck(t, node, 1, named) })
			test(t, node, each, paths)
		})
	}
}

func TestDamagedFileIsMendedFromItsTwin(t *testing.T) {
	t.Parallel()
	for name, kinds := range map[string][]fileKind{"originals": {identity, catalogLog}, "mirrors": {identityMirror, catalogMirror}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachHarm(t, kinds, func(t *testing.T, node *harness.Node, _ harm, paths []string) {
				node.Start()
				for _, path := range paths {
					node.AwaitLog("level=ERROR", "is damaged", path)
				}
				expectWholeSample(t, node)
				node.Kill()
				expectCheck(t, node, 0, "…intact…")
			})
		})
	}
}

func TestNodeThatHasLostItsIdentityRefusesToStart(t *testing.T) {
	t.Parallel()
	eachHarm(t, []fileKind{identity, identityMirror}, func(t *testing.T, node *harness.Node, _ harm, paths []string) {
		expectRefusal(t, node, paths[0], "is damaged")
	})
}

func TestLoneNodeSalvagesItsCatalogOrRefusesToStart(t *testing.T) {
	t.Parallel()
	eachHarm(t, []fileKind{catalogLog, catalogMirror}, func(t *testing.T, node *harness.Node, done harm, paths []string) {
		// All of the sample's definitions are in the first batch.
		if _, status := node.Command("cluster", "recover", "--data-dir", node.DataDirectory, "--dry-run"); status != 0 && done.where != lastBatch {
			expectRefusal(t, node, "nothing is left of the catalog")
			node.AwaitLog(paths[0], "is damaged")
			return
		}
		node.Start()
		node.AwaitLog("level=ERROR", "last changes are lost")
		expectWholeSample(t, node)
		node.Stop()
		expectCheck(t, node, 0, "…intact…")
	})
}

// salvage starts a node and returns the starts of the bodies that it has lost. The rest must come intact and in order.
func salvage(t *testing.T, node *harness.Node, path string) (lost []string) {
	t.Helper()
	node.Start()
	node.AwaitLog("damaged", path)
	channel := client.Open(t, node.URL())
	for _, queue := range sampleQueues {
		channel.Connection.AwaitUp(queue, node.Name)
		got := drainSample(t, channel, queue)
		want := slices.DeleteFunc(sampleContents(queue, 0), func(number int) bool {
			missing := !slices.Contains(got, number)
			if missing && number >= acked {
				lost = append(lost, queue+client.Label(number))
			}
			return missing
		})
		harness.Equal(t, "order of "+queue, fmt.Sprint(got), fmt.Sprint(want))
		channel.Send("", queue, "later")
	}
	return lost
}

// expectRecovered requires that what a node took after the damage outlives a crash.
func expectRecovered(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Kill()
	node.Start()
	channel := client.Open(t, node.URL())
	for _, queue := range sampleQueues {
		channel.Connection.AwaitUp(queue, node.Name)
		channel.ExpectContents(queue, "later")
	}
}

func TestLoneNodeSalvagesASegmentAndCountsTheLoss(t *testing.T) {
	t.Parallel()
	eachHarm(t, []fileKind{segment}, func(t *testing.T, node *harness.Node, done harm, paths []string) {
		lost := salvage(t, node, paths[0])
		if inBlock := done.cut || done.where != header && done.where != version; inBlock != (len(lost) > 0) || len(lost) > inSegments {
			t.Fatalf("lost %v", lost)
		}
		if node.AwaitSamples("/metrics", harness.Samples{lossMetric: float64(len(lost))}); len(lost) > 0 {
			node.AwaitLog("level=ERROR", "damaged, and lost", "queue=")
		}
		expectRecovered(t, node)
	})
}

func TestLoneNodeSalvagesItsJournalAndCountsTheLoss(t *testing.T) {
	t.Parallel()
	eachHarm(t, []fileKind{journal}, func(t *testing.T, node *harness.Node, done harm, paths []string) {
		segments := ""
		for _, path := range files(t, node, segment.pattern) {
			segments += string(read(t, path))
		}
		lost := salvage(t, node, paths[0])
		if slices.ContainsFunc(lost, func(body string) bool { return strings.Contains(segments, body) }) {
			t.Fatalf("lost %v, of which some are in intact segments", lost)
		}
		if !done.cut && (len(lost) > 1 || len(lost) > 0 && (done.where == header || done.where == version)) {
			t.Fatalf("one bit cost %v", lost)
		}
		// Nothing is left to say how many messages the end of a journal had.
		if counted := int(node.Scrape("/metrics")[lossMetric]); len(lost) > 0 && counted == 0 || counted > max(len(lost), 1) {
			t.Fatalf("lost %v, and counted %d", lost, counted)
		}
		node.AwaitLog("level=ERROR", "may have lost messages", paths[0])
		expectRecovered(t, node)
	})
}

func TestQueueThatTheCatalogHasLostIsSetAsideAndCounted(t *testing.T) {
	t.Parallel()
	node := unpack(t, samplePath(currentFormat))
	node.Start()
	declareOn(t, node, "latest", 1)
	client.Open(t, node.URL()).Send("", "latest", "0", "1", "2")
	node.Kill()
	node.FlipBit("catalog.log", `"latest"`)
	node.FlipBit("catalog.mirror", `"latest"`)

	node.Start()
	node.AwaitLog("level=ERROR", "set aside", "messages=3")
	node.AwaitSamples("/metrics", harness.Samples{lossMetric: 3})
	channel := client.Open(t, node.URL())
	channel.Connection.ExpectNoQueue("latest")
	declareOn(t, node, "next", 1)
	channel.ExpectContents("next")
	channel.ExpectReady("plain", published-acked)
}

func TestNodeThatHasLostBothIdentityFilesSaysSo(t *testing.T) {
	t.Parallel()
	node := unpack(t, samplePath(currentFormat))
	for _, path := range files(t, node, "node.*") {
		harness.Check(t, os.Remove(path))
	}
	expectCheck(t, node, 1, "…both node.json and node.mirror are missing; restore…")
	expectRefusal(t, node, "both node.json and node.mirror are missing; restore")
}

func TestMessagesThatAreNotYetFinalAreCountedWhenSetAside(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2, noRepair...)
	node := cluster.Node("n1")
	declareOn(t, node, "latest", 2)
	client.Open(t, node.URL()).Send("", "latest", "0", "1", "2")
	harness.KillAll(cluster.Nodes...)
	cutCatalogs(t, node, `"latest"`)
	output, status := node.Command("cluster", "recover", "--data-dir", node.DataDirectory)
	harness.Equal(t, "status of "+output, status, 0)
	node.Start()
	node.AwaitLog("level=ERROR", "set aside", "messages=3")
}

func TestJournalThatLosesItsTailAfterACleanStopIsDamaged(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	declareOn(t, node, orders, 1)
	client.Open(t, node.URL()).Send("", orders, client.Label(0), client.Label(1))
	node.Stop()
	path := files(t, node, journal.pattern)[0]
	data := read(t, path)
	clear(data[bytes.Index(data, []byte(client.Label(1)))/journal.alignment*journal.alignment:])
	harness.Check(t, os.WriteFile(path, data, 0o600))

	expectCheck(t, node, 1, "…"+path+"…")
	node.Start()
	node.AwaitLog("level=ERROR", "may have lost messages", path)
	node.AwaitSamples("/metrics", harness.Samples{lossMetric: 1})
}

func TestNodeRefusesToStartWithTooFewDescriptors(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	node.Wrapper = []string{"sh", "-c", `ulimit -n 20 && exec "$@"`, "sh"}
	node.Launch()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	node.AwaitLog("limit on open files is 20", "at least 64")
}
