package node

import (
	"net"
	"testing"
)

func TestTheWildcardOfIPv4LeavesIPv6Shut(t *testing.T) {
	listener, err := listen("--amqp", "0.0.0.0:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if bound := listener.Addr().(*net.TCPAddr); bound.IP.To4() == nil {
		t.Errorf("it listens at %v", bound)
	}
}
