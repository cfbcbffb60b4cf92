package catalog_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func putAdministrator(name, hash string) catalog.Command {
	return catalog.Command{PutUser: &catalog.User{Name: name, Password: auth.Password{Hash: []byte(hash)}, Tags: []catalog.Tag{catalog.Administrator}}}
}

func TestAConditionalCommandBringsNothingBack(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.Done, catalog.Command{PutVhost: &catalog.VhostRecord{Name: "shop"}})
	protect := c.Conditional(catalog.Command{PutVhost: &catalog.VhostRecord{Name: "shop", Protected: true}})
	c.expect(catalog.Done, catalog.Command{DeleteVhost: "shop"})
	c.expect(catalog.Outdated, protect)

	c.expect(catalog.Done, putAdministrator("ada", "old"))
	retag := c.Conditional(catalog.Command{PutUser: &catalog.User{Name: "ada", Password: c.User("ada").Password}})
	c.expect(catalog.Done, putAdministrator("ada", "new"))
	c.expect(catalog.Outdated, retag)
	c.expect(catalog.Done, catalog.Command{DeleteUser: "ada"})
	c.expect(catalog.Outdated, retag)
	if c.Vhost("shop") != nil || c.User("ada") != nil {
		t.Error("a deleted record is back")
	}
}

func TestTwoAdministratorsCannotDeleteEachOther(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.Done, putAdministrator("ada", "a"))
	c.expect(catalog.Done, putAdministrator("bob", "b"))
	first, second := c.Conditional(catalog.Command{DeleteUser: "ada"}), c.Conditional(catalog.Command{DeleteUser: "bob"})
	c.expect(catalog.Done, first)
	c.expect(catalog.InUse, second)
}

func TestAnOlderMemberMeetsNothingNewAboutUsers(t *testing.T) {
	c := newCluster(t)
	older := c.registration(2)
	older.Register.Protocol = 1
	c.expectFrom(2, catalog.Done, older)
	for _, hash := range []string{"old", "new"} {
		command := c.Conditional(putAdministrator("ada", hash))
		if c.expect(catalog.Done, command); command.If != nil || command.Since != 0 || c.User("ada").LoginsFrom != 0 {
			t.Errorf("%+v gave %+v", command, c.User("ada"))
		}
	}
}

func TestLogoutsAreBoundedAndNoneIsUndone(t *testing.T) {
	c := newCluster(t)
	var ended []catalog.Login
	for i := range uint64(1000) {
		login := catalog.Login{Began: c.Index(), Nonce: i}
		if !c.User("guest").LoggedIn(login) {
			t.Fatalf("login %d is over from the start", i)
		}
		c.expect(catalog.Done, catalog.Command{Logout: &catalog.Logout{User: "guest", Login: login}})
		ended = append(ended, login)
	}
	c.expect(catalog.Done, catalog.Command{PutUser: &catalog.User{Name: "guest", Tags: []catalog.Tag{catalog.Monitoring}}})
	for _, login := range ended {
		if c.User("guest").LoggedIn(login) {
			t.Fatalf("%+v is back", login)
		}
	}
	if kept := len(c.User("guest").Logouts); kept > 100 {
		t.Errorf("%d logouts are kept", kept)
	}
}
