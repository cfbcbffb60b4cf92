package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/socket"
)

const (
	// The range of protocol versions that this build speaks.
	minVersion, maxVersion = 1, 1

	dialTimeout  = 2 * time.Second
	helloTimeout = 15 * time.Second
	maxHelloSize = 64 << 10
)

// ErrWrongSecret means that one end does not accept the other's secret.
var ErrWrongSecret = errors.New("the cluster secrets differ")

// hello opens a connection. One with Join asks that question and ends.
type hello struct {
	MinVersion int           `json:"min_version"`
	MaxVersion int           `json:"max_version"`
	Cluster    ident.Cluster `json:"cluster"`
	From       ident.Node    `json:"from"`
	To         ident.Node    `json:"to"`
	Address    string        `json:"address"`
	Service    Service       `json:"service"`
	Join       *Applicant    `json:"join,omitempty"`
	Former     Former        `json:"former,omitempty"`
}

// Applicant is a node that asks to join.
type Applicant struct {
	Node    ident.Node `json:"node"`
	Name    string     `json:"name"`
	Address string     `json:"address"`
}

// Decision is the answer to a hello.
type Decision string

const (
	Accepted Decision = "accepted"
	// Refused is final, and Later is not.
	Refused Decision = "refused"
	Later   Decision = "later"
	// NoCluster comes from a node that is looking for a cluster itself.
	NoCluster Decision = "no-cluster"
	// Expelled tells a node that another has replaced it.
	Expelled Decision = "expelled"
)

// Welcome answers a hello.
type Welcome struct {
	Version  int           `json:"version"`
	Cluster  ident.Cluster `json:"cluster"`
	Node     ident.Node    `json:"node"`
	Decision Decision      `json:"decision"`
	Reason   string        `json:"reason,omitempty"`
	// Address is the one that the node advertises. The first release leaves it out.
	Address string `json:"address,omitempty"`
	// Linked tells one who only asks where the other members are.
	Linked []string `json:"linked,omitempty"`
}

// Ask sends an applicant to the node at an address. Without one it only learns who is there.
func Ask(ctx context.Context, security *tls.Config, address string, applicant *Applicant) (Welcome, error) {
	conn, welcome, err := dial(ctx, security, address, hello{Join: applicant})
	if err == nil {
		_ = conn.Close()
	}
	return welcome, err
}

func connect(ctx context.Context, security *tls.Config, address string) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(socket.Carry(plain), security)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}

func dial(ctx context.Context, security *tls.Config, address string, greeting hello) (net.Conn, Welcome, error) {
	var welcome Welcome
	conn, err := connect(ctx, security, address)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, welcome, ErrWrongSecret
	} else if err != nil {
		return nil, welcome, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	greeting.MinVersion, greeting.MaxVersion = minVersion, maxVersion
	if err = errors.Join(conn.SetDeadline(time.Now().Add(helloTimeout)), writeJSON(conn, &greeting)); err == nil {
		err = errors.Join(readJSON(conn, &welcome), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		_ = conn.Close()
		// In TLS 1.3 the other end judges this one's certificate only after the dial has returned.
		if alert, failed := errors.AsType[*net.OpError](err); failed && alert.Op == "remote error" {
			err = ErrWrongSecret
		}
		return nil, welcome, err
	}
	return conn, welcome, nil
}

func encodeJSON[T hello | Welcome](value *T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types hold nothing that JSON cannot
	}
	return data
}

func writeJSON[T hello | Welcome](conn net.Conn, value *T) error {
	_, err := conn.Write(appendFrame(nil, encodeJSON(value), nil))
	return err
}

func readJSON[T hello | Welcome](conn net.Conn, value *T) error {
	length := make([]byte, lengthSize)
	if _, err := io.ReadFull(conn, length); err != nil {
		return err
	}
	size := frameSize(length) - lengthSize
	if size > maxHelloSize {
		return fmt.Errorf("a greeting of %d bytes is too long", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(conn, data); err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
