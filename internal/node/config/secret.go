package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// SecretVariable holds the cluster's secret, or the path of a file that does.
	SecretVariable = "WARREN_CLUSTER_SECRET"
	// AlsoSecretVariable does the same for a second secret, which is accepted and never presented.
	AlsoSecretVariable = SecretVariable + "_ALSO"

	minSecretLength = 32
	maxSecretFile   = 4096
)

// ReadSecrets replaces the cluster's secrets, as they were given, with what they stand for.
func (n *Node) ReadSecrets() (err error) {
	if n.Cluster == "" {
		return nil
	}
	if !n.secretIsCookie {
		n.Secret, err = ReadSecret(SecretVariable, n.Secret)
	}
	if err == nil && n.AlsoSecret != "" {
		n.AlsoSecret, err = ReadSecret(AlsoSecretVariable, n.AlsoSecret)
	}
	return err
}

// ReadSecret turns the value of a variable into the secret. A value that
// looks like a path never counts as the secret itself, so a typo cannot become one.
func ReadSecret(variable, value string) (string, error) {
	if value == "" {
		return "", fmt.Errorf("--cluster needs a secret; set %s to the same %d or more characters on every node, or to a file that holds them", variable, minSecretLength)
	}
	info, err := os.Stat(value)
	switch {
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxSecretFile):
		return "", fmt.Errorf("%s names %s, which is not a file of up to %d bytes; name the file that holds the secret", variable, value, maxSecretFile)
	case err == nil:
		contents, err := os.ReadFile(value)
		if err != nil {
			return "", fmt.Errorf("cannot read the file in %s: %w", variable, err)
		}
		if value = strings.TrimPrefix(string(contents), "\ufeff"); !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return "", fmt.Errorf("the file in %s is not UTF-8 text; save it as that", variable)
		}
	case looksLikePath(value):
		return "", fmt.Errorf("%s looks like a path, and no file can be read there; correct the path, or use a secret of letters and digits", variable)
	}
	least := minSecretLength
	if variable == AlsoSecretVariable {
		least = minCookieLength // a rotation may start from an Erlang cookie
	}
	if value = strings.Join(strings.Fields(value), " "); utf8.RuneCountInString(value) < least {
		return "", fmt.Errorf("the secret in %s is too short; give it %d or more characters", variable, least)
	}
	return value, nil
}

// looksLikePath lets base64 pass, slashes and all, unless it starts in a directory that exists.
func looksLikePath(value string) bool {
	if strings.Contains(value, "/") && !base64Text.MatchString(value) || fileExtension.MatchString(value) {
		return true
	}
	first, _, nested := strings.Cut(value[1:], "/")
	info, err := os.Stat(value[:1] + first)
	return nested && len(first) > 1 && err == nil && info.IsDir()
}

var (
	base64Text    = regexp.MustCompile(`^[A-Za-z0-9+/=\s]*$`)
	fileExtension = regexp.MustCompile(`\.(txt|key|secret|pem)$`)
)
