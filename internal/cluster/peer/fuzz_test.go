package peer

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/test/fuzzing"
)

// A trickle is a connection whose bytes arrive in pieces of one size.
type trickle struct {
	net.Conn
	data  []byte
	piece int
	atEnd func()
}

func (c *trickle) Read(into []byte) (int, error) {
	if len(c.data) == 0 {
		c.atEnd()
		return 0, io.EOF
	}
	n := copy(into, c.data[:min(c.piece, len(c.data))])
	c.data = c.data[n:]
	return n, nil
}

func (*trickle) SetReadDeadline(time.Time) error { return nil }

type collector struct {
	Handler
	frames [][]byte
}

func (c *collector) Received(_ ident.Node, frame []byte) error {
	c.frames = append(c.frames, bytes.Clone(frame))
	return nil
}

// FuzzLink reads what arrives behind TLS: a greeting, and a stream of frames.
func FuzzLink(f *testing.F) {
	greeting := hello{MinVersion: minVersion, MaxVersion: maxVersion, Cluster: testCluster, From: 2, To: 1, Service: Replica}
	frames := appendFrame(appendFrame(appendFrame(nil, []byte("head"), []byte("tail")), nil, nil), make([]byte, 600), nil)
	f.Add(encodeJSON(&greeting), frames, uint16(2))
	greeting.Join = &Applicant{Node: 2, Name: "n2", Address: "n2:1"}
	f.Add(encodeJSON(&greeting), append(frames, 0xff, 0xff, 0xff, 0xff, 1), uint16(1000))

	mesh := &Mesh{loop: loop.NewReal(), options: Options{Node: 1}}
	f.Cleanup(mesh.loop.Stop)
	mesh.Enter(Membership{Cluster: testCluster, Admit: func(_ Applicant, answer func(Decision, string)) { answer(Later, "") }})
	f.Fuzz(func(t *testing.T, greeting, stream []byte, piece uint16) {
		fuzzing.Bounded(t, len(greeting)+len(stream), func() {
			checkGreeting(t, mesh, appendFrame(nil, greeting, nil))
			checkGreeting(t, mesh, stream)
			checkFraming(t, mesh, stream, 1+int(piece))
		})
	})
}

func checkGreeting(t *testing.T, mesh *Mesh, stream []byte) {
	var greeting, again hello
	read := func(stream []byte, into *hello) error {
		return readJSON(&trickle{data: stream, piece: 7, atEnd: func() {}}, into)
	}
	if read(stream, &greeting) != nil {
		return
	}
	if encoded := encodeJSON(&greeting); len(encoded) <= maxHelloSize && (read(appendFrame(nil, encoded, nil), &again) != nil || !reflect.DeepEqual(again, greeting)) {
		t.Fatalf("%+v became %+v", greeting, again)
	}
	var decisions []Decision
	mesh.decide(&greeting, nil, func(decision Decision, _ string) { decisions = append(decisions, decision) })
	fits := greeting.Cluster == testCluster && greeting.To == mesh.options.Node && greeting.Service < ServiceCount &&
		greeting.MinVersion <= maxVersion && greeting.MaxVersion >= minVersion
	if len(decisions) != 1 || decisions[0] == Accepted && !fits {
		t.Fatalf("%+v is answered with %v", greeting, decisions)
	}
}

func checkFraming(t *testing.T, mesh *Mesh, stream []byte, piece int) {
	got := &collector{}
	c := &connection{mesh: mesh, handler: got}
	c.conn = &trickle{data: stream, piece: piece, atEnd: func() { c.ended = true }} // there is no TLS to close
	c.read()

	var want [][]byte
	for len(stream) >= 4 && int(binary.LittleEndian.Uint32(stream)) <= len(stream)-4 {
		end := 4 + binary.LittleEndian.Uint32(stream)
		if end > 4 {
			want = append(want, stream[4:end])
		}
		stream = stream[end:]
	}
	if !slices.EqualFunc(got.frames, want, bytes.Equal) {
		t.Fatalf("got %x, want %x", got.frames, want)
	}
}
