package socket

import (
	"crypto/tls"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// TLSOptions describe the server's side of TLS. AuthorityFile may be empty.
type TLSOptions struct {
	CertificateFile, KeyFile, AuthorityFile string
	Clients                                 tls.ClientAuthType
	MinVersion, MaxVersion                  uint16
	// Suites are for TLS 1.2, and nil for Go's own.
	Suites []uint16
	// Depth is the most intermediates between a client's certificate and its root.
	Depth      int
	Revocation Revocation
}

// Certificates follow their files, and keep the last good contents. Any goroutine may use them.
type Certificates struct {
	Options TLSOptions
	log     *slog.Logger

	mutex     sync.Mutex
	loaded    credentials
	seen      []os.FileInfo
	complaint string
}

// LoadCertificates reads the files for the first time.
func LoadCertificates(options TLSOptions, log *slog.Logger) (c *Certificates, err error) {
	c = &Certificates{Options: options, log: log}
	c.seen = c.stat()
	if c.loaded, err = readCredentials(options); err != nil {
		return nil, err
	}
	return c, nil
}

// Config looks for changed files at each handshake.
func (c *Certificates) Config() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current(false).config, nil }}
}

// NotAfter is when the first of the certificates in use expires, those of the authorities included.
func (c *Certificates) NotAfter() time.Time { return c.current(false).notAfter }

// Reload reads the files even if they seem unchanged.
func (c *Certificates) Reload() { c.current(true) }

func (c *Certificates) current(force bool) credentials {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Looking before reading lets the next look notice a write in between.
	found := c.stat()
	if !force && slices.EqualFunc(found, c.seen, unchanged) {
		return c.loaded
	}
	c.seen = found
	switch loaded, err := readCredentials(c.Options); {
	case err == nil:
		c.loaded, c.complaint = loaded, ""
		c.log.Info("reloaded the certificates", "file", c.Options.CertificateFile, "expires", loaded.notAfter)
	case force || err.Error() != c.complaint:
		c.complaint = err.Error()
		c.log.Error("cannot reload the certificates; the old ones stay in use", "error", err)
	}
	return c.loaded
}

func (c *Certificates) stat() (found []os.FileInfo) {
	lists, _ := c.Options.Revocation.files() // reading them gives the error
	for _, path := range append(lists, c.Options.CertificateFile, c.Options.KeyFile, c.Options.AuthorityFile) {
		info, _ := os.Stat(path) // a missing file is a state like any other
		found = append(found, info)
	}
	return found
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
