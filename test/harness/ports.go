package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// The range lies below the ephemeral ports of Linux and macOS, so no outgoing
// connection takes a port while its node is down.
const (
	firstPort = 20000
	portCount = 5000
)

// forking keeps a child from inheriting a probe's listener, which would hold
// the port until that child calls exec.
var forking sync.Mutex

// ReserveAddress returns a free loopback TCP address that is the test's until
// it ends. The reservation is the UDP port of the same number: every test
// process sees it, and the kernel drops it however its holder ends.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	start := rand.IntN(portCount)
	for i := range portCount {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+(start+i)%portCount))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if canListen(address) {
			t.Cleanup(func() { _ = reservation.Close() })
			return address
		}
		_ = reservation.Close()
	}
	t.Fatalf("all %d ports from %d are taken", portCount, firstPort)
	return ""
}

func canListen(address string) bool {
	forking.Lock()
	defer forking.Unlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
