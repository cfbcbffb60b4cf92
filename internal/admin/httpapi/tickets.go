package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"time"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// logoutPatience is how long a visitor waits to hear that the other nodes know of a logout.
const logoutPatience = 5 * time.Second

// A ticket stands for a password that has been checked. No route takes one: only the dashboard,
// within the process, can present it, and that keeps it from being forged.
type ticket struct {
	User  string
	Login catalog.Login
	// Password is a digest of the stored hash. It notices a new password even beside members too old to record that.
	Password [16]byte
}

type ticketKey struct{}

func passwordDigest(user *catalog.User) [16]byte {
	digest := sha256.Sum256(user.Password.Hash)
	return [16]byte(digest[:])
}

// LogIn answers a request that has the name and the password of one of the API's users with a ticket.
func (s *Server) LogIn(w http.ResponseWriter, request *http.Request) {
	s.answer(w, request, issueTicket)
}

func issueTicket(c *call) (any, error) {
	if err := c.logIn(); err != nil {
		return nil, err
	} else if err := c.authorise(manager); err != nil {
		return nil, err
	}
	issued := &ticket{User: c.user.Name, Login: catalog.Login{Nonce: rand.Uint64()}, Password: passwordDigest(c.user)}
	return issued, c.Reporter.Read(func(cat *catalog.Catalog) { issued.Login.Began = cat.Index() })
}

// As is the API for the holder of a ticket.
func (s *Server) As(issued string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), ticketKey{}, readTicket(issued))))
	})
}

// LogOut makes a ticket worthless. An error says why other nodes may still take it.
func (s *Server) LogOut(ctx context.Context, issued string) error {
	node, t := s.node.Load(), readTicket(issued)
	if node == nil {
		return report.ErrUnavailable
	}
	// A login that is over needs no entry, however often its cookie comes back.
	if user, err := node.Operator.LoggedIn(t.User, t.Login); user == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, logoutPatience)
	defer cancel()
	return node.Operator.LogOut(ctx, catalog.Logout{User: t.User, Login: t.Login})
}

func readTicket(issued string) (t ticket) {
	_ = json.Unmarshal([]byte(issued), &t) // the empty ticket names nobody
	return t
}

func (c *call) checkTicket(t ticket, from netip.Addr) (err error) {
	c.user, err = c.Operator.LoggedIn(t.User, t.Login)
	if err == nil && (c.user == nil || passwordDigest(c.user) != t.Password || !c.Broker.Logins.Checker.Reachable(t.User, from)) {
		return errNoLogin
	}
	return err
}
