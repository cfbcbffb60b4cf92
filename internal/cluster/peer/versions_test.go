package peer

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"
)

func TestPeersAgreeOnTheHighestVersionThatBothKnow(t *testing.T) {
	n := startMember(t, 1, newPort(t))
	greet := func(lowest, highest int) (welcome Welcome) {
		t.Helper()
		conn, err := tls.Dial("tcp", n.port.address(), security(t, testSecret))
		if err == nil {
			greeting := hello{MinVersion: lowest, MaxVersion: highest, Cluster: testCluster, From: 2, To: n.id}
			err = errors.Join(writeJSON(conn, &greeting), readJSON(conn, &welcome))
			_ = conn.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
		return welcome
	}
	for lowest, highest := range map[int]int{minVersion: maxVersion + 3, minVersion - 1: minVersion} {
		if got := greet(lowest, highest); got.Decision != Accepted || got.Version != min(highest, maxVersion) {
			t.Errorf("versions %d to %d got %+v", lowest, highest, got)
		}
	}
	for _, only := range []int{minVersion - 1, maxVersion + 1} {
		if got := greet(only, only); got.Decision != Refused || !strings.Contains(got.Reason, "upgrade the older one") {
			t.Errorf("version %d got %+v", only, got)
		}
	}
}
