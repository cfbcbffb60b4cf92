//go:build !faults

package disks_test

import (
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
