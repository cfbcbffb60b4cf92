//go:build chaos

package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/test/harness"
)

const (
	// maxDelayed bounds the packets that are held back. As in a router, further ones are lost.
	maxDelayed = 20_000
	// An IPv4 header has its destination at this offset.
	destinationOffset, headerSize = 16, 20
)

// A detour delays and loses packets, since many kernels are built without netem. Each node has a TUN device. While a route
// leads a node's packets into its own, the test reads them there, and writes them to that of their destination.
type detour struct {
	delayed atomic.Int64

	mutex       sync.Mutex
	devices     map[netip.Addr]*os.File
	impairments []*impairment
	routes      int
}

// An impairment applies to the packets that some nodes send to some others.
type impairment struct {
	from, to []netip.Addr
	// Each packet is held for delay and a part of jitter, so some overtake others.
	delay, jitter time.Duration
	lossPercent   int
	// hit counts the packets that were delayed or lost.
	hit atomic.Int64
}

// attach makes a device, and moves it to the namespace of a process.
func (d *detour) attach(t *testing.T, node *harness.Node, host netip.Addr, pid string) {
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	harness.Check(t, err)
	request, err := unix.NewIfreq("detour")
	harness.Check(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	harness.Check(t, unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request))
	harness.Check(t, feed("link set detour netns "+pid, "ip", "-batch", "-"))
	// The way back may not be through the device.
	harness.Check(t, feedInside(node, "0", "tee", "/proc/sys/net/ipv4/conf/all/rp_filter", "/proc/sys/net/ipv4/conf/eth0/rp_filter", "/proc/sys/net/ipv4/conf/detour/rp_filter"))
	harness.Check(t, feedInside(node, "link set detour up", "ip", "-batch", "-"))

	device := os.NewFile(uintptr(descriptor), "detour of "+node.Name)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.devices[host] = device
	var relaying sync.WaitGroup
	relaying.Go(func() { d.relay(host, device) })
	t.Cleanup(func() {
		harness.Check(t, device.Close())
		relaying.Wait()
	})
}

func (d *detour) relay(source netip.Addr, device *os.File) {
	for buffer := make([]byte, 1<<16); ; {
		size, err := device.Read(buffer)
		if err != nil {
			return
		}
		if size < headerSize || buffer[0]>>4 != 4 {
			continue
		}
		exit, delay := d.judge(source, netip.AddrFrom4([4]byte(buffer[destinationOffset:])))
		switch {
		case exit == nil || d.delayed.Load() >= maxDelayed:
		case delay == 0:
			_, _ = exit.Write(buffer[:size]) // it fails only once the run is over
		default:
			packet := slices.Clone(buffer[:size])
			d.delayed.Add(1)
			time.AfterFunc(delay, func() {
				_, _ = exit.Write(packet)
				d.delayed.Add(-1)
			})
		}
	}
}

// judge returns no device for a packet that is lost.
func (d *detour) judge(source, destination netip.Addr) (exit *os.File, delay time.Duration) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, i := range d.impairments {
		switch {
		case !slices.Contains(i.from, source) || !slices.Contains(i.to, destination):
		case rand.IntN(100) < i.lossPercent:
			i.hit.Add(1)
			return nil, 0
		case i.delay > 0:
			i.hit.Add(1)
			delay += i.delay + rand.N(i.jitter+1)
		}
	}
	return d.devices[destination], delay
}

// impair gives each impairment routes with a metric of its own, so that they can overlap.
func (n *network) impair(t *testing.T, from, to []*harness.Node, i *impairment) (mend func()) {
	for _, node := range from {
		i.from = append(i.from, netip.MustParseAddr(n.hosts[node]))
	}
	for _, node := range to {
		i.to = append(i.to, netip.MustParseAddr(n.hosts[node]))
	}
	d := &n.detour
	d.mutex.Lock()
	d.impairments, d.routes = append(d.impairments, i), d.routes+1
	metric := d.routes
	d.mutex.Unlock()
	route := func(verb string) {
		for _, source := range from {
			var script strings.Builder
			for _, destination := range to {
				if destination != source {
					fmt.Fprintf(&script, "route %s %s/32 dev detour src %s metric %d\n", verb, n.hosts[destination], n.hosts[source], metric)
				}
			}
			if err := feedInside(source, script.String(), "ip", "-batch", "-"); err != nil {
				t.Error(err)
			}
		}
	}
	route("add")
	return func() {
		route("delete")
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.impairments = slices.DeleteFunc(d.impairments, func(other *impairment) bool { return other == i })
	}
}

// A detour that lost everything would only be one more partition, and the run would not notice.
func TestDetourDelaysAndLosesPacketsAndLetsTheRestThrough(t *testing.T) {
	harness.Isolate(t, func() string { return "" }, func(string) {
		cluster, network := harness.NewCluster(t, 2, "--loopback-users", "none", "--suspect-after", "10s"), newNetwork(t)
		for _, node := range cluster.Nodes {
			network.attach(t, node)
		}
		n1, n2 := cluster.Nodes[0], cluster.Nodes[1]
		n1.Join, n2.Join = nil, []string{n1.ClusterAddress}
		cluster.Start()

		// A change takes a round trip between the two.
		const delay = 200 * time.Millisecond
		mend, began := network.impair(t, cluster.Nodes, cluster.Nodes, &impairment{delay: delay}), time.Now()
		harness.Check(t, setPolicy(n1, "no-queue", `"max-length":1`))
		if took := time.Since(began); took < 2*delay {
			t.Errorf("a change took %v, with a delay of %v each way", took, delay)
		}
		mend()

		lossy := &impairment{lossPercent: 10}
		defer network.impair(t, cluster.Nodes, cluster.Nodes, lossy)()
		for length := 2; lossy.hit.Load() < 10; length++ {
			harness.Check(t, setPolicy(n1, "no-queue", fmt.Sprint(`"max-length":`, length)))
		}
	})
}
