// Package harness runs real Warren processes on loopback, for tests that see
// the broker only as its users do.
//
// Every process ends with the test that started it. A race report or a panic in
// a node's log fails that test, and a failed test shows the logs.
package harness

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous because it only turns a hang into
// a failure: tests say nothing about speed with it.
const Patience = 30 * time.Second

const pollInterval = 20 * time.Millisecond

// binaryVariable hands the broker that Isolate has built to the process it starts.
const binaryVariable = "HARNESS_BINARY"

var buildDirectory string

// Main is the TestMain of every package that starts nodes.
func Main(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at
	// once. A -parallel on the command line is parsed later and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	var err error
	if buildDirectory, err = os.MkdirTemp("", "warren-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(buildDirectory) }()
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if binary := os.Getenv(binaryVariable); binary != "" {
		return binary, nil
	}
	if buildDirectory == "" {
		return "", fmt.Errorf("TestMain must call harness.Main")
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	binary := filepath.Join(buildDirectory, "warren")
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-race="+strconv.FormatBool(raceDetector), "-o", binary, "./cmd/warren")
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build warren: %w\n%s", err, output)
	}
	return binary, nil
})

// dependOnSources looks at the broker's sources. go test caches a result until
// a file that the test itself looked at changes, and cannot see the compiler's.
func dependOnSources(root string) error {
	for _, name := range []string{"go.mod", "cmd", "internal"} {
		visit := func(_ string, _ fs.DirEntry, err error) error { return err }
		if err := filepath.WalkDir(filepath.Join(root, name), visit); err != nil {
			return err
		}
	}
	return nil
}

// Eventually polls until check returns nil, for states that no event announces.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pollInterval)
	}
}

// Await returns the next value from events, which must not be closed first.
func Await[T any](t testing.TB, what string, events <-chan T) T {
	t.Helper()
	select {
	case event, open := <-events:
		if !open {
			t.Fatalf("waiting for %s: its source was closed", what)
		}
		return event
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
		panic("unreachable")
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
