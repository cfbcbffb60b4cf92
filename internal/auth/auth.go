// Package auth checks passwords and reads SASL responses.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/amqp"
)

// Mechanisms are the SASL mechanisms on offer.
const Mechanisms = "PLAIN AMQPLAIN ANONYMOUS"

// Guest is the name and the password of a new cluster's only user.
const Guest = "guest"

const saltSize = 4

// Hash is a salt followed by the SHA-256 of salt and password, as in RabbitMQ's definitions.
type Hash []byte

// NewHash hashes a password.
func NewHash(password string, salt [saltSize]byte) Hash {
	sum := sha256.Sum256(append(salt[:], password...))
	return slices.Concat(salt[:], sum[:])
}

// Check says why a user may not log in from an address, or returns nil. An
// unknown user has a nil Hash.
func Check(user, password string, hash Hash, from netip.Addr) error {
	if len(hash) < saltSize || subtle.ConstantTimeCompare(hash, NewHash(password, [saltSize]byte(hash))) != 1 {
		return fmt.Errorf("user %q is unknown or the password is wrong", user)
	}
	if user == Guest && !from.Unmap().IsLoopback() {
		return fmt.Errorf("user %q can only connect via localhost", user)
	}
	return nil
}

// Credentials reads the user and the password from a SASL response.
func Credentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		login, hasLogin := amqp.Table(response).Get("LOGIN")
		secret, hasSecret := amqp.Table(response).Get("PASSWORD")
		if hasLogin && hasSecret {
			return string(login.Data), string(secret.Data), nil
		}
	case "ANONYMOUS":
		return Guest, Guest, nil
	default:
		return "", "", fmt.Errorf("unknown authentication mechanism '%s'; use one of %s", mechanism, Mechanisms)
	}
	return "", "", fmt.Errorf("malformed response for authentication mechanism %s", mechanism)
}
