package config

import (
	"cmp"
	"fmt"
	"net"
	"strings"
)

const leastStreamFrame, largestStreamFrame = 8 << 10, 128 << 20

// SplitAdvertised reads HOST, HOST:PORT or :PORT. What is left out is empty.
func SplitAdvertised(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

func (n *Node) checkStreams() error {
	for flag, address := range map[string]string{"--stream-advertise": n.StreamAdvertise, "--stream-tls-advertise": n.StreamTLSAdvertise} {
		host, port := SplitAdvertised(address)
		if _, err := portNumber(cmp.Or(port, "1")); err != nil || strings.ContainsAny(host, "/ ,") {
			return fmt.Errorf("%s is %q; write HOST, HOST:PORT or :PORT", flag, address)
		}
	}
	if n.StreamFrameMax < leastStreamFrame || n.StreamFrameMax > largestStreamFrame {
		return fmt.Errorf("--stream-frame-max must be from %d to %d", leastStreamFrame, largestStreamFrame)
	}
	return nil
}

func (f *File) translateStreams() {
	f.translate("stream.frame_max", "stream-frame-max", synonyms(map[string]string{"0": fmt.Sprint(largestStreamFrame)}))
	for _, kind := range [][3]string{{"stream.advertised_host", "stream.advertised_port", "stream-advertise"}, {"stream.advertised_tls_host", "stream.advertised_tls_port", "stream-tls-advertise"}} {
		host, _ := f.take(kind[0], asWritten)
		port, _ := f.take(kind[1], portNumber)
		f.assign(kind[2], net.JoinHostPort(host.value, port.value), present(host, port)...)
	}
}
