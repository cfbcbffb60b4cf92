package dashboard

import (
	"net/url"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var usersPage = page{
	name: "users", section: "Users", keys: []string{"search", "page"}, load: loadUsers,
	actions: map[string]action{
		"save":   {run: saveUser, ask: askSaveUser},
		"permit": {run: permit, ask: askPermit},
		"revoke": {ask: asking("Take away all access of %s to the vhost %s? Its consumers there are cancelled.", "user", "vhost"), run: func(v *visit) (string, error) {
			return "The permissions are removed.", v.delete(route("/api/permissions/{}/{}", v.Query("vhost"), v.Query("user")))
		}},
		"delete": {ask: asking("Delete the user %s? Its connections are closed.", "user"), run: func(v *visit) (string, error) {
			return say("User %s is deleted.", v.Query("user")), v.delete(route("/api/users/{}", v.Query("user")))
		}},
	},
}

var knownTags = []string{"management", "policymaker", "monitoring", "administrator", "impersonator"}

// A tagBox is one of the user form's boxes. A tag that only this user has gets one too, so that saving keeps it.
type tagBox struct {
	Name   string
	Ticked bool
}

func loadUsers(v *visit) (_ any, err error) {
	data := struct {
		List        schema.Page[schema.User]
		Permissions map[string][]schema.Permission
		Vhosts      []string
		Tags        []tagBox
	}{Permissions: map[string][]schema.Permission{}}
	var permissions []schema.Permission
	if data.List, err = paged[schema.User](v, "/api/users", "name"); err != nil {
		return nil, err
	} else if err := v.get("/api/permissions", &permissions); err != nil {
		return nil, err
	}
	edited, vhost := v.Query("edit"), v.Query("vhost")
	for _, p := range permissions {
		if data.Permissions[p.User] = append(data.Permissions[p.User], p); p.User == edited && p.Vhost == vhost {
			v.fill("permit", url.Values{"user": {p.User}, "vhost": {p.Vhost}, "configure": {*p.Configure}, "write": {*p.Write}, "read": {*p.Read}})
		}
	}
	var user schema.User
	if edited != "" && vhost == "" {
		if err := v.get(route("/api/users/{}", edited), &user); err != nil {
			return nil, err
		}
		v.fill("save", url.Values{"name": {user.Name}, "tag": user.Tags})
	} else if v.Tried("save") {
		_ = v.get(route("/api/users/{}", v.field("name")), &user) // a new user has no tags
	}
	ticked := v.entered("save")["tag"]
	for _, tag := range slices.Concat(knownTags, user.Tags, ticked) {
		if box := (tagBox{tag, slices.Contains(ticked, tag)}); !slices.Contains(data.Tags, box) {
			data.Tags = append(data.Tags, box)
		}
	}
	data.Vhosts, err = v.vhosts()
	return &data, err
}

func askSaveUser(v *visit) string {
	var user schema.User
	if v.look(route("/api/users/{}", v.field("name")), &user) != nil {
		return ""
	}
	question := say("The user %s exists. Change it?", v.field("name"))
	if v.field("password") != "" {
		question += " Its password is replaced, which ends its logins here."
	} else {
		question += " Its password stays."
	}
	if lost := slices.DeleteFunc(user.Tags, func(tag string) bool { return slices.Contains(v.Form()["tag"], tag) }); len(lost) > 0 {
		question += say(" It loses the tags %s.", strings.Join(lost, ", "))
	}
	return question
}

// saveUser keeps the password of a user who exists, unless it is given a new one.
func saveUser(v *visit) (string, error) {
	path, notice := route("/api/users/{}", v.field("name")), "User %s is saved."
	saved := schema.User{Password: v.field("password")}
	if v.field("name") == "" {
		return "", mistake("A user needs a name.")
	} else if saved.Password == "" {
		if err := v.look(path, &saved); isMissing(err) {
			return "", mistake("A new user needs a password.")
		} else if err != nil {
			return "", err
		}
		notice = "User %s is saved, with the password that it had."
	}
	saved.Tags, saved.Limits = append(schema.Tags{}, v.Form()["tag"]...), nil
	return say(notice, v.field("name")), v.putIfUnchanged(path, saved)
}

func askPermit(v *visit) string {
	var old schema.Permission
	if v.get(route("/api/permissions/{}/{}", v.field("vhost"), v.field("user")), &old) != nil {
		return ""
	}
	return say("Replace the permissions that %s has in the vhost %s?", v.field("user"), v.field("vhost")) +
		changed("Configure", *old.Configure, v.field("configure")) + changed("Write", *old.Write, v.field("write")) + changed("Read", *old.Read, v.field("read"))
}

func permit(v *visit) (string, error) {
	if err := v.get(route("/api/users/{}", v.field("user")), nil); isMissing(err) {
		return "", mistake(say("There is no user %s.", v.field("user")))
	}
	return "The permissions are set.", v.put(route("/api/permissions/{}/{}", v.field("vhost"), v.field("user")),
		schema.Permission{Configure: new(v.field("configure")), Write: new(v.field("write")), Read: new(v.field("read"))})
}
