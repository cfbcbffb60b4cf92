//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	standBy()
	m.Run()
}

func TestCommandLinesThatAreRefused(t *testing.T) {
	for arguments, want := range map[string]string{
		"pong":                             `unknown workload "pong"`,
		"--only both":                      "--only takes warren or rabbitmq",
		"--rounds 0":                       "--rounds must be at least 1",
		"ping --scale 2":                   "--scale applies to none",
		"queues --duration 1s":             "--duration apply to none",
		"bystander ping":                   `unknown load "ping"`,
		"bystander --only rabbitmq":        "runs only on Warren",
		"bystander --duration 1s":          "--duration apply to none",
		"bystander --nodes 0":              "--nodes must be",
		"bystander held-commits --nodes 1": "needs 3 nodes",
		"failover ping":                    `unknown row "ping"`,
		"failover --duration 0s":           "--duration must be above zero",
		"failover killed --scale 2":        "--scale applies to none",
		"failover repair --warm-up 1s":     "--duration apply to none",
		"failover repair --only rabbitmq":  "runs only on Warren",
	} {
		cmd := newCommand()
		// No directory can be made there, so a line that slips through starts nothing.
		cmd.SetArgs(append(strings.Fields(arguments), "--dir", "/dev/null/none"))
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arguments, err, want)
		}
	}
}

func TestScaleMarksOnlyTheRowsThatItChanges(t *testing.T) {
	s := settings{scale: 0.1, warmUp: standardWarmUp, duration: standardDuration}
	rows, err := s.selectRows([]string{"many", "backlog"})
	if err != nil || len(rows) != 2 || rows[0].altered || !rows[1].altered || rows[1].workload.Messages != 500_000 || rows[1].workload.Queues != 1 {
		t.Errorf("got %+v, %v", rows, err)
	}
	trials, err := s.selectTrials([]string{"killed", "killed-many", "repair"})
	if err != nil || len(trials) != 3 || trials[0].altered || !trials[1].altered || trials[1].queues != 100 || trials[2].backlog != 10e6 {
		t.Errorf("got %+v, %v", trials, err)
	}
}
