package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait. It is reached only by a test that fails.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"warren": main})
}

// TestScripts gives each script the free ports $PORT1 to $PORT9, and a
// $WARREN_URL that names $PORT1, so that none can reach a developer's node.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			base, release, err := reservePorts()
			if err != nil {
				return err
			}
			env.Defer(release)
			for offset := 1; offset <= 9; offset++ {
				env.Setenv(fmt.Sprint("PORT", offset), strconv.Itoa(base+offset))
			}
			env.Setenv("WARREN_URL", "http://"+loopback(base+1))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fails":      scriptFails,
			"eventually": scriptEventually,
			"api":        scriptAPI,
			"declare":    scriptDeclare,
		},
	})
}

// scriptFails is "fails PATTERN ARGUMENT...": warren must fail, and print
// nothing but one line on stderr, which matches.
func scriptFails(script *testscript.TestScript, _ bool, args []string) {
	if script.Exec("warren", args[1:]...) == nil {
		script.Fatalf("warren succeeded")
	}
	stderr := script.ReadFile("stderr")
	if script.ReadFile("stdout") != "" || strings.Count(stderr, "\n") != 1 {
		script.Fatalf("want one line on stderr and nothing else")
	}
	if !regexp.MustCompile(args[0]).MatchString(strings.TrimSuffix(stderr, "\n")) {
		script.Fatalf("the error does not match %q", args[0])
	}
}

// scriptEventually is "eventually PATTERN ARGUMENT...": warren is run until it
// succeeds with an output that matches.
func scriptEventually(script *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	if !poll(func() bool {
		return script.Exec("warren", args[1:]...) == nil && pattern.MatchString(script.ReadFile("stdout"))
	}) {
		script.Fatalf("the output never matched %q", args[0])
	}
}

// scriptDeclare is "declare HOST:PORT QUEUE...".
func scriptDeclare(script *testscript.TestScript, _ bool, args []string) {
	script.Check(declareQueues(args[0], args[1:]))
}

// scriptAPI is "api DIRECTORY": $WARREN_URL then names a server that answers
// /api/PATH with DIRECTORY/PATH.json (each % written as _), for states that a
// real cluster cannot be held in.
func scriptAPI(script *testscript.TestScript, _ bool, args []string) {
	directory := script.MkAbs(args[0])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.ReplaceAll(strings.TrimPrefix(r.URL.EscapedPath(), "/api/"), "%", "_")
		if document, err := os.ReadFile(filepath.Join(directory, name+".json")); err != nil {
			http.NotFound(w, r)
		} else {
			_, _ = w.Write(document)
		}
	}))
	script.Defer(server.Close)
	script.Setenv("WARREN_URL", server.URL)
}

func poll(done func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for ticks := time.Tick(50 * time.Millisecond); !done(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// portBlock is how many ports a test gets.
const portBlock = 30

// reservePorts finds a block of free ports. They lie below the ephemeral range,
// so that no outgoing connection takes one while its node is down. The first
// stays bound until release, which keeps other tests out of the block.
func reservePorts() (base int, release func(), err error) {
	const first, blocks = 27000, 33
	for _, block := range rand.Perm(blocks) {
		base := first + block*portBlock
		marker, err := net.Listen("tcp", loopback(base))
		if err != nil {
			continue
		}
		release := func() { _ = marker.Close() }
		if portsFree(base+1, base+portBlock) {
			return base, release, nil
		}
		release()
	}
	return 0, nil, fmt.Errorf("no %d free ports in a row above %d", portBlock, first)
}

// portsFree dials instead of binding: a child being forked by another test
// would briefly keep a listener alive after it was closed here.
func portsFree(from, to int) bool {
	for port := from; port < to; port++ {
		if connection, err := net.DialTimeout("tcp", loopback(port), time.Second); err == nil {
			_ = connection.Close()
			return false
		}
	}
	return true
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
