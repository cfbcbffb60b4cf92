package dashboard

import "github.com/warrenmq/warren/internal/admin/schema"

var vhostsPage = page{
	name: "vhosts", section: "Vhosts", keys: []string{"search", "page"},
	load: func(v *visit) (any, error) { return paged[schema.VhostStatus](v, "/api/vhosts", "name") },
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
	} else if v.look(path, nil) == nil {
		return "", mistake(say("The vhost %s exists already.", v.field("name")))
	}
	return say("Vhost %s is added, and you have full permissions in it.", v.field("name")),
		v.putIfUnchanged(path, schema.Fields{"description": v.field("description")})
}
