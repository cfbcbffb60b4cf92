package auth

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
)

const (
	// External is the mechanism that takes the user from the client's certificate.
	External = "EXTERNAL"
	// Anonymous is the mechanism that takes the user and the password from the node's settings.
	Anonymous = "ANONYMOUS"
)

// Credentials reads the user and the password from a SASL response.
func Credentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		login, hasLogin := field.Table(response).Get("LOGIN")
		secret, hasSecret := field.Table(response).Get("PASSWORD")
		if hasLogin && hasSecret {
			return string(login.Data), string(secret.Data), nil
		}
	}
	return "", "", fmt.Errorf("malformed response for authentication mechanism %s", mechanism)
}
