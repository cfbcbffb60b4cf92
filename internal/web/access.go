package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/management"
)

var usersPage = page{
	name: "users", section: "Users", keys: []string{"search", "page"}, load: loadUsers,
	actions: map[string]action{
		"save":   {run: saveUser, ask: askSaveUser},
		"permit": {run: permit, ask: askPermit},
		"revoke": {ask: asking("Take away all access of %s to the vhost %s?", "user", "vhost"), run: func(v *visit) (string, error) {
			return "The permissions are removed.", v.delete(route("/api/permissions/{}/{}", v.Query("vhost"), v.Query("user")))
		}},
		"delete": {ask: asking("Delete the user %s? Its connections are closed.", "user"), run: func(v *visit) (string, error) {
			return say("User %s is deleted.", v.Query("user")), v.delete(route("/api/users/{}", v.Query("user")))
		}},
	},
}

func loadUsers(v *visit) (_ any, err error) {
	data := struct {
		List        management.Page[management.User]
		Permissions map[string][]management.Permission
		Vhosts      []string
	}{Permissions: map[string][]management.Permission{}}
	var permissions []management.Permission
	if data.List, err = paged[management.User](v, "/api/users", "name"); err != nil {
		return nil, err
	} else if err := v.get("/api/permissions", &permissions); err != nil {
		return nil, err
	}
	for _, permission := range permissions {
		data.Permissions[permission.User] = append(data.Permissions[permission.User], permission)
	}
	data.Vhosts, err = v.vhosts()
	return &data, err
}

func askSaveUser(v *visit) string {
	var user management.User
	if v.get(route("/api/users/{}", v.field("name")), &user) != nil {
		return ""
	}
	question := say("The user %s exists. Change it?", v.field("name"))
	if v.field("password") != "" {
		question += " Its password is replaced."
	}
	if lost := slices.DeleteFunc(user.Tags, func(tag string) bool { return slices.Contains(v.Form()["tag"], tag) }); len(lost) > 0 {
		question += say(" It loses the tags %s.", strings.Join(lost, ", "))
	}
	return question
}

// saveUser keeps the password of a user who exists, unless it is given a new one.
func saveUser(v *visit) (string, error) {
	path := route("/api/users/{}", v.field("name"))
	saved := management.User{Password: v.field("password")}
	if v.field("name") == "" {
		return "", mistake("A user needs a name.")
	} else if saved.Password == "" && v.get(path, &saved) != nil {
		return "", mistake("A new user needs a password.")
	}
	saved.Tags = append(management.Tags{}, v.Form()["tag"]...)
	return say("User %s is saved.", v.field("name")), v.put(path, saved)
}

func askPermit(v *visit) string {
	if v.get(route("/api/permissions/{}/{}", v.field("vhost"), v.field("user")), nil) != nil {
		return ""
	}
	return say("Replace the permissions that %s has in the vhost %s?", v.field("user"), v.field("vhost"))
}

func permit(v *visit) (string, error) {
	if err := v.get(route("/api/users/{}", v.field("user")), nil); err != nil {
		return "", mistake(say("There is no user %s.", v.field("user")))
	}
	return "The permissions are set.", v.put(route("/api/permissions/{}/{}", v.field("vhost"), v.field("user")),
		management.Permission{Configure: new(v.field("configure")), Write: new(v.field("write")), Read: new(v.field("read"))})
}

var vhostsPage = page{
	name: "vhosts", section: "Vhosts", keys: []string{"search", "page"},
	load: func(v *visit) (any, error) { return paged[management.VhostStatus](v, "/api/vhosts", "name") },
	actions: map[string]action{
		"add": {run: addVhost},
		"delete": {ask: asking("Delete the vhost %s, with all its queues, messages, exchanges and policies? They cannot be brought back.", "vhost"), run: func(v *visit) (string, error) {
			return say("Vhost %s is deleted.", v.Query("vhost")), v.delete(route("/api/vhosts/{}", v.Query("vhost")))
		}},
	},
}

func addVhost(v *visit) (string, error) {
	path := route("/api/vhosts/{}", v.field("name"))
	if v.field("name") == "" {
		return "", mistake("A vhost needs a name.")
	} else if v.get(path, nil) == nil {
		return "", mistake(say("The vhost %s exists already.", v.field("name")))
	}
	return say("Vhost %s is added, and you have full permissions in it.", v.field("name")),
		v.put(path, management.Fields{"description": v.field("description")})
}

var policiesPage = page{
	name: "policies", section: "Policies", load: loadPolicies,
	actions: map[string]action{
		"save": {run: savePolicy, ask: askSavePolicy},
		"delete": {ask: asking("Delete the policy %s? Queues lose what it sets, their extra copies included.", "name"), run: func(v *visit) (string, error) {
			return say("Policy %s is deleted.", v.Query("name")), v.delete(v.subject(policyRoute(v.query.Has("operator"))))
		}},
	},
}

func policyRoute(operator bool) string {
	if operator {
		return "/api/operator-policies/{}/{}"
	}
	return "/api/policies/{}/{}"
}

func loadPolicies(v *visit) (_ any, err error) {
	var data struct {
		Policies, Operator []management.Policy
		Vhosts             []string
	}
	data.Vhosts, err = v.vhosts()
	return &data, cmp.Or(err, v.get("/api/policies", &data.Policies), v.get("/api/operator-policies", &data.Operator))
}

func askSavePolicy(v *visit) string {
	const warning = " A limit or a time to live may remove stored messages at once."
	if v.field("pattern") == "" {
		return say("Apply the policy %s to everything in the vhost?", v.field("name")) + warning
	}
	return say("Apply the policy %s to all that matches %s?", v.field("name"), v.field("pattern")) + warning
}

func savePolicy(v *visit) (string, error) {
	definition, err := v.object("definition")
	priority, priorityErr := v.number("priority")
	if err := cmp.Or(err, priorityErr); err != nil {
		return "", err
	} else if v.field("name") == "" {
		return "", mistake("A policy needs a name.")
	}
	return say("Policy %s is saved.", v.field("name")), v.put(route(policyRoute(v.ticked("operator")), v.field("vhost"), v.field("name")),
		management.Policy{Pattern: new(v.field("pattern")), ApplyTo: v.field("apply"), Definition: definition, Priority: management.Number(priority)})
}
