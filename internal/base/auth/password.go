// Package auth hashes and checks passwords, and reads who a client says it is.
package auth

import (
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
	"slices"
)

// Guest is the name and the password of the built-in user.
const Guest = "guest"

// Algorithm is how a password is hashed. The values are those of a definitions file.
type Algorithm string

// RabbitMQ's algorithms hash a salt of 4 bytes and the password, once. PBKDF2 uses SHA-256 and a salt of 16.
const (
	SHA256 Algorithm = "rabbit_password_hashing_sha256"
	SHA512 Algorithm = "rabbit_password_hashing_sha512"
	MD5    Algorithm = "rabbit_password_hashing_md5"
	PBKDF2 Algorithm = "warren_password_hashing_pbkdf2_sha256_600000"
)

const pbkdf2Rounds = 600_000

// Algorithms are found by their short names.
var Algorithms = map[string]Algorithm{"sha256": SHA256, "sha512": SHA512, "md5": MD5, "pbkdf2": PBKDF2}

var layouts = map[Algorithm]struct {
	salt int
	hash func() hash.Hash
}{SHA256: {4, sha256.New}, SHA512: {4, sha512.New}, MD5: {4, md5.New}, PBKDF2: {16, sha256.New}}

// Password is a salt followed by a digest. With no Hash, no password is right.
type Password struct {
	Algorithm Algorithm `json:"algorithm,omitempty"`
	Hash      []byte    `json:"hash,omitempty"`
}

// NewPassword hashes a user's password. That of the built-in user is public, so a slow hash would protect nothing.
func NewPassword(algorithm Algorithm, user, password string) Password {
	if algorithm == PBKDF2 && user == Guest && password == Guest {
		algorithm = SHA256
	}
	salt := make([]byte, layouts[algorithm].salt)
	_, _ = rand.Read(salt) // it never fails
	return Password{algorithm, slices.Concat(salt, algorithm.digest(salt, password))}
}

func (a Algorithm) digest(salt []byte, password string) []byte {
	if a == PBKDF2 {
		key, _ := pbkdf2.Key(sha256.New, password, salt, pbkdf2Rounds, sha256.Size) // these sizes are valid
		return key
	}
	digest := layouts[a].hash()
	digest.Write(slices.Concat(salt, []byte(password)))
	return digest.Sum(nil)
}

// Validate checks a hash that was made elsewhere.
func (p Password) Validate() error {
	layout, known := layouts[p.Algorithm]
	if !known {
		return fmt.Errorf("unknown hashing_algorithm '%s'; use %s, %s, %s or %s", p.Algorithm, SHA256, SHA512, MD5, PBKDF2)
	}
	if size := layout.salt + layout.hash().Size(); len(p.Hash) != 0 && len(p.Hash) != size {
		return fmt.Errorf("password_hash has %d bytes, and one of %s has %d", len(p.Hash), p.Algorithm, size)
	}
	return nil
}

// Matches checks a password, which may be slow. Logins go through a Checker.
func (p Password) Matches(password string) bool {
	size := layouts[p.Algorithm].salt
	return size > 0 && len(p.Hash) > size && subtle.ConstantTimeCompare(p.Hash[size:], p.Algorithm.digest(p.Hash[:size], password)) == 1
}
