package peer

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	a, b := linkedPair(t)
	source := rand.NewChaCha8([32]byte{1})
	random, want := rand.New(source), map[*end][]string{}
	for i := range 600 {
		service, size := random.IntN(int(ServiceCount)), 1+random.IntN(1<<random.IntN(15))
		if i%200 == 100 {
			size = 1 << 20 // above the read buffer
		}
		pair := [][2]*end{{&a.out[service], &b.in[service]}, {&b.in[service], &a.out[service]}, {&b.out[service], &a.in[service]}}[random.IntN(3)]
		frame, cut := make([]byte, size), random.IntN(size+1)
		_, _ = source.Read(frame)
		want[pair[1]] = append(want[pair[1]], string(frame))
		pair[0].node.loop.Do(func() {
			pair[0].link.Send(frame[:cut], frame[cut:])
			clear(frame) // Send must have copied it
			if i%50 == 0 {
				pair[0].link.Send(nil, nil) // a keep-alive, which no handler sees
			}
		})
	}
	for receiver, frames := range want {
		receiver.expectFrames(frames...)
	}
}

func TestALinkThatEndsIsDialledAgain(t *testing.T) {
	for name, cut := range map[string]func(out, in *end){
		"closed by the dialer":   func(out, _ *end) { out.node.loop.Do(func() { out.link.Close() }) },
		"closed by the listener": func(_, in *end) { in.node.loop.Do(func() { in.link.Close() }) },
		"bad frame":              func(out, _ *end) { out.send("bad", "behind the bad one") },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := linkedPair(t)
			out, in := &a.out[Courier], &b.in[Courier]
			cut(out, in)
			a.await("a second link", func() bool { return out.opened == 2 })
			out.send("again")
			in.expectFrames("again")
			if !a.holds(func() bool { return a.out[Control].closed == 0 && a.in[Courier].closed == 0 && len(a.refused) == 0 }) {
				t.Error("the end of one link disturbed the others")
			}
		})
	}
}

// The silent seconds are played by hand, in one iteration.
func TestASilentLinkIsClosed(t *testing.T) {
	for limit, frame := range map[int][]byte{maxSilence + 1: []byte("data"), maxSilence + maxQuiet: nil} {
		a, _ := linkedPair(t)
		out := &a.out[Courier]
		a.loop.Do(func() {
			c := out.link.(*sender)
			for i := 0; i < 3*maxQuiet && !c.ended; i++ {
				c.heard.Store(true)
				c.keepAlive()
			}
			if c.ended || c.Backlog() == 0 {
				t.Errorf("an idle link that hears its peer: ended is %v, with %d bytes of keep-alives", c.ended, c.Backlog())
			}
			c.Send(frame, nil)
			intervals := 0
			for ; intervals <= 3*maxQuiet && !c.ended; intervals++ {
				c.keepAlive()
			}
			if out.closed != 1 || intervals != limit {
				t.Errorf("after %q the link was closed %d times in %d intervals, want once in %d", frame, out.closed, intervals, limit)
			}
		})
		a.await("a second link", func() bool { return out.opened == 2 })
	}
}

func TestANewLinkAwaitsNothingAndAFrameIsAnswered(t *testing.T) {
	a, b := linkedPair(t)
	b.await("the other end", func() bool { return b.in[Courier].link != nil })
	var c *connection
	b.loop.Do(func() {
		c = b.in[Courier].link.(*sender).connection
		if c.timer.Stop(); c.awaiting {
			t.Error("an idle link would be closed")
		}
	})
	a.out[Courier].send("data")
	b.await("the frame", c.owes.Load)
	b.loop.Do(func() {
		if c.keepAlive(); c.quiet != 0 || c.awaiting {
			t.Errorf("after a frame the link is quiet for %d intervals, and awaiting is %v", c.quiet, c.awaiting)
		}
	})
}

func TestARestartedNodeIsLinkedAgain(t *testing.T) {
	for _, place := range []string{"same address", "new address"} {
		t.Run(place, func(t *testing.T) {
			other := newPort(t)
			a, b := linkedPair(t)
			b.stop()
			a.await("its links to close", a.everyEnd(func(e end) bool { return e.link == nil }))
			if place == "same address" {
				b = startMember(t, b.id, b.port)
			} else {
				// The catalog still lists the old address, where a stranger now answers.
				startNode(t, 3, b.port, testSecret)
				b = startMember(t, b.id, other)
				b.dial(a.id, a.port.address())
			}
			a.awaitLinks(b.id)
			a.out[Control].send("hello again")
			b.in[Control].expectFrames("hello again")
		})
	}
}

func TestAClosedPortIsReportedUntilTheAddressIsCorrected(t *testing.T) {
	dead, first, second := deadAddress(t), newPort(t), newPort(t)
	a, b := startMember(t, 1, first), startMember(t, 2, second)
	a.dial(b.id, dead)
	a.await("two refusals", func() bool { return len(a.refused) >= 2 && a.refused[0] == b.id })
	a.dial(b.id, b.port.address())
	a.awaitLinks(b.id)
}

func TestAnotherNodeAtTheAddressCountsAsARefusal(t *testing.T) {
	for name, start := range map[string]func(*testing.T, port) *testNode{
		"a member":      func(t *testing.T, p port) *testNode { return startMember(t, 3, p) },
		"in no cluster": func(t *testing.T, p port) *testNode { return startNode(t, 3, p, testSecret) },
	} {
		t.Run(name, func(t *testing.T) {
			stranger, a := start(t, newPort(t)), startMember(t, 1, newPort(t))
			a.dial(2, stranger.port.address())
			a.await("a refusal", func() bool { return slices.Contains(a.refused, 2) })
			a.expectNoLinkEver()
			stranger.expectNoLinkEver()
		})
	}
}

// A refusal would have the node declared lost, and it may be alive and only set up wrongly.
func TestAMisconfiguredNodeIsLoggedAndNotReportedAsGone(t *testing.T) {
	for complaint, start := range map[string]func(*testing.T, port) *testNode{
		"the cluster secrets differ": func(t *testing.T, p port) *testNode { return startNode(t, 2, p, "another secret").enter(testCluster) },
		"another node or cluster":    func(t *testing.T, p port) *testNode { return startNode(t, 2, p, testSecret).enter(testCluster + 1) },
	} {
		t.Run(complaint, func(t *testing.T) {
			b, a := start(t, newPort(t)), startMember(t, 1, newPort(t))
			a.dial(b.id, b.port.address())
			a.await("the complaint", func() bool { return strings.Contains(a.log.String(), complaint) })
			if a.holds(func() bool { return len(a.refused) > 0 }) {
				t.Error("the node was reported as gone")
			}
			a.expectNoLinkEver()
			b.expectNoLinkEver()
		})
	}
}

func TestAskNeedsTheSecret(t *testing.T) {
	address := startMember(t, 1, newPort(t)).port.address()
	if _, err := Ask(t.Context(), security(t, "another secret"), address, nil); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("got %v, want %v", err, ErrWrongSecret)
	}
	// The listener must check too, and not count on the dialer to give up.
	other, none := security(t, testSecret), security(t, testSecret)
	other.Certificates, none.Certificates = security(t, "another secret").Certificates, nil
	if welcome, err := Ask(t.Context(), other, address, nil); err == nil {
		t.Errorf("another secret's certificate got %+v", welcome)
	}
	if welcome, err := Ask(t.Context(), none, address, nil); err == nil {
		t.Errorf("no certificate got %+v", welcome)
	}
}

func TestAnApplicantGetsTheClustersAnswer(t *testing.T) {
	n := startNode(t, 1, newPort(t), testSecret)
	applicant := &Applicant{Node: 2, Name: "n2", Address: startNode(t, 2, newPort(t), testSecret).port.address()}
	expect := func(want Welcome) {
		t.Helper()
		want.Address = n.port.address()
		if got, err := Ask(t.Context(), security(t, testSecret), n.port.address(), applicant); !reflect.DeepEqual(got, want) || err != nil {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
	expect(Welcome{Version: maxVersion, Node: 1, Decision: NoCluster})
	n.enter(testCluster)
	expect(Welcome{Version: maxVersion, Cluster: testCluster, Node: 1, Decision: Later, Reason: "n2 must wait"})
	applicant.Address = n.port.address()
	expect(Welcome{Version: maxVersion, Cluster: testCluster, Node: 1, Decision: Later, Reason: "the cluster cannot reach this node at " +
		applicant.Address + " (another node answers there); check --advertise and the firewall"})
	n.expectNoLinkEver()
}

func TestAnExpelledNodeIsCutOffAndTold(t *testing.T) {
	a, b := linkedPair(t)
	a.loop.Do(func() { a.mesh.Expel(b.id) })
	b.await("the news", func() bool { return b.expelled })
	for _, n := range []*testNode{a, b} {
		n.await("its links to close for good", n.everyEnd(func(e end) bool { return e.opened == 1 && e.closed == 1 }))
	}
	if a.holds(func() bool { return a.expelled }) {
		t.Error("the node that expelled the other was told to go")
	}
}
