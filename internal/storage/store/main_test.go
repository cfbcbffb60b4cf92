package store

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // these tests keep little and allocate much, so the collector would take half their time
	m.Run()
}
