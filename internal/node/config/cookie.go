package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

// minCookieLength is that of the cookies that Erlang makes. Whoever reaches a cluster port can try guesses at leisure.
const minCookieLength = 20

var cookieInArguments = regexp.MustCompile(`(?:^|\s)-setcookie\s+["']?([^\s"']+)["']?`)

// findCookie looks where RabbitMQ does for what its nodes know each other by. The key is a variable, or else a file that is yet to be read.
func findCookie() entry {
	const variable = "RABBITMQ_ERLANG_COOKIE"
	if value := os.Getenv(variable); value != "" {
		return entry{key: variable, value: value}
	}
	for _, name := range erlangArguments {
		if match := cookieInArguments.FindStringSubmatch(os.Getenv(name)); match != nil {
			return entry{key: name, value: match[1]}
		}
	}
	for _, home := range []string{os.Getenv("HOME"), "/var/lib/rabbitmq"} {
		if path := filepath.Join(home, ".erlang.cookie"); home != "" && exists(path) {
			return entry{key: path}
		}
	}
	return entry{}
}

// cookie returns the Erlang cookie as a secret for the cluster that an entry asks for.
func (f *File) cookie(cause entry) string {
	const remedy = "set " + SecretVariable + " to the same 32 or more random characters on every node"
	cookie := findCookie()
	var err error
	if cookie.key != "" && cookie.value == "" {
		cookie.value, err = lineInFile(cookie.key)
	}
	switch cookie.value = strings.TrimSpace(cookie.value); {
	case err != nil:
		f.refuse(cause, "needs a secret, and the Erlang cookie is of no use: %v; %s", err, remedy)
	case cookie.key == "":
		f.refuse(cause, "asks for a cluster, which needs a secret; %s, or give them the same Erlang cookie in RABBITMQ_ERLANG_COOKIE or ~/.erlang.cookie", remedy)
	case utf8.RuneCountInString(cookie.value) < minCookieLength:
		f.refuse(cause, "needs a secret, and the Erlang cookie in %s has fewer than %d characters, so it could be guessed; %s", cookie.key, minCookieLength, remedy)
	}
	f.inferred["cluster-secret"] = present(cookie)
	return cookie.value
}
