package management_test

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
)

func (s suite) Users(t *testing.T) {
	admin := s.begin(t)
	const path = "/api/users/$v"
	admin.createTemporary(path, `{"password":"pässword","tags":"management, custom"}`)
	admin.create("/api/permissions/$v/$v", everything)
	admin.shows(path, `{"name":"$v","tags":["management","custom"],"password_hash":"…","hashing_algorithm":"…","limits":{},"password":"<absent>"}`)
	admin.shows("/api/users/", `[{"name":"$v"},"…"]`)
	first, second := admin.as("$v", "pässword"), admin.as("$v", "second")
	first.shows("/api/whoami", `{"name":"$v","tags":["management","custom"]}`)
	channel := first.open()

	admin.update(path, `{"password":"second","tags":["monitoring"]}`)
	first.expectLogin(false)
	first.expect("GET /api/whoami", "", 401, `{"error":"not_authorized"}`)
	second.shows("/api/whoami", `{"tags":["monitoring"]}`)
	channel.Declare(client.Queue{Name: "still-connected"})

	admin.update(path, `{"tags":""}`)
	admin.shows(path, `{"tags":[],"password_hash":""}`)
	second.expectLogin(false)

	admin.rejects("PUT "+path, `{"password":"a"}`, "tags_not_present")
	admin.rejects("PUT "+path, `{"password_hash":"not base64!","tags":""}`, "")
	admin.rejects("PUT "+path, `{"password":"a","password_hash":"YWJjZA==","tags":""}`, "")
	admin.remove(path)
	channel.Connection.ExpectClose(codec.ConnectionForced, admin.expand("user '$v' is deleted"))
	admin.lacks(path)
	admin.create(path, `{"password_hash":"","tags":""}`)
	admin.lacks("/api/permissions/$v/$v")
}

func (s suite) PasswordHashes(t *testing.T) {
	admin := s.begin(t)
	for name, digest := range map[string]hash.Hash{"sha256": sha256.New(), "sha512": sha512.New(), "md5": md5.New()} {
		user := "$v-" + name
		document := fmt.Sprintf(`{"password_hash":%q,"hashing_algorithm":"rabbit_password_hashing_%s","tags":["management"]}`, saltedHash(digest, password), name)
		admin.createTemporary("/api/users/"+user, document)
		admin.create("/api/permissions/$v/"+user, everything)
		admin.shows("/api/users/"+user, document)
		admin.as(user, password).expectLogin(true)
		admin.as(user, password).shows("/api/whoami", `{"name":"`+user+`"}`)
		admin.as(user, "wrong").expectLogin(false)
	}
}

func (s suite) UserWithoutPassword(t *testing.T) {
	admin := s.begin(t)
	for user, body := range map[string]string{"$v-empty": `{"password_hash":"","tags":"management"}`, "$v-none": `{"tags":"management"}`} {
		admin.createTemporary("/api/users/"+user, body)
		admin.create("/api/permissions/$v/"+user, everything)
		admin.as(user, "").expectLogin(false)
		admin.as(user, "").expect("GET /api/whoami", "", 401, "")
	}
	admin.shows("/api/users/$v-empty", `{"password_hash":""}`)
}

func (s suite) UsersInBulk(t *testing.T) {
	admin := s.begin(t)
	admin.stranger("a", "")
	channel := admin.member("b", "").open()
	idle := admin.column("/api/users/without-permissions", "name")
	if !slices.Contains(idle, admin.expand("$v-a")) || slices.Contains(idle, admin.expand("$v-b")) {
		t.Errorf("the users without permissions are %q, want a and not b of %s", idle, admin.vhost)
	}
	admin.expect("POST /api/users/bulk-delete", `{"users":["$v-a","$v-missing","$v-b"]}`, 204, "")
	channel.Connection.ExpectClose(codec.ConnectionForced, admin.expand("user '$v-b' is deleted"))
	admin.lacks("/api/users/$v-a")
	admin.lacks("/api/users/$v-b")
	admin.rejects("POST /api/users/bulk-delete", `{}`, "")
}

func (s suite) UserLimits(t *testing.T) {
	admin := s.begin(t)
	user := admin.member("user", "")
	const limits = "/api/user-limits/$v-user"
	admin.shows(limits, `[]`)
	admin.update(limits+"/max-connections", `{"value":1}`)
	admin.update(limits+"/max-channels", `{"value":1}`)
	const both = `{"max-connections":1,"max-channels":1}`
	admin.shows(limits, `[{"user":"$v-user","value":`+both+`}]`)
	admin.shows("/api/user-limits", `[{"user":"$v-user","value":`+both+`},"…"]`)
	admin.shows("/api/users/$v-user", `{"limits":`+both+`}`)
	admin.rejects("PUT "+limits+"/max-cats", `{"value":1}`, "")
	admin.rejects("PUT /api/user-limits/$v-missing/max-channels", `{"value":1}`, "")

	connection := user.open().Connection
	admin.await("/api/vhosts/$v/channels", `["<any>"]`)
	user.expectNotAllowed("connection refused for user '$v-user': user connection limit (1) is reached")
	admin.remove(limits + "/max-connections")
	user.expectLogin(true)
	if _, err := connection.Channel(); err == nil {
		t.Fatal("a channel over the limit was opened")
	}
	// RabbitMQ puts the node's name where the user's belongs.
	connection.ExpectClose(codec.NotAllowed, "number of channels opened for user '…' has reached the maximum allowed user limit of (1)")
	admin.remove(limits + "/max-channels")
	user.open().Connection.Open()
}

func (s suite) LimitsComeWithAUser(t *testing.T) {
	admin := s.begin(t)
	admin.createTemporary("/api/users/$v", `{"password_hash":"","tags":"","limits":{"max-connections":3,"max-channels":4}}`)
	admin.update("/api/users/$v", `{"password_hash":"","tags":"","limits":{"max-connections":5}}`)
	admin.shows("/api/user-limits/$v", `[{"value":{"max-connections":5,"max-channels":4}}]`)
}

func (s suite) AHashFromTheBrokerLogsIn(t *testing.T) {
	admin := s.begin(t)
	hash := fetch[struct{ Ok string }](admin, "/api/auth/hash_password/"+password).Ok
	admin.createTemporary("/api/users/$v", `{"password_hash":"`+hash+`","tags":"management"}`)
	admin.as("$v", password).shows("/api/whoami", `{"name":"$v"}`)
}
