package dashboard_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// says ignores the marks around quoted names.
func (s shown) says(t *testing.T, parts ...string) {
	t.Helper()
	s.text = strings.NewReplacer("“\u2068", "", "\u2069”", "").Replace(s.text)
	for _, part := range parts {
		s.expect(t, 200, part)
	}
}

func TestTheUserFormLosesNothing(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	put(t, node, "/api/users/ada", `{"password":"old","tags":"monitoring,team-a"}`)
	put(t, node, "/api/permissions/%2F/ada", `{"configure":"","write":"^w","read":"^r"}`)
	v := logIn(t, node, "guest", "guest")
	v.get("/users?edit=ada").says(t, `name="name" value="ada"`, `value="monitoring" checked`, `value="team-a" checked`, `value="administrator">`)
	v.get("/users?edit=ada&vhost=%2F").says(t, `name="configure" value=""`, `name="read" value="^r"`)
	v.post("/users?do=save", "name=ada&password=new&confirmed=no").says(t, `name="password" value="new"`, `value="team-a">`)
	v.post("/users?do=save", "name=ada&tag=management&confirmed=yes").says(t, "with the password that it had")
	logIn(t, node, "ada", "old")
	v.post("/users?do=permit", "user=ada&vhost=%2F&configure=.*&write=^w&read=^r").says(t, "Configure goes from  to .*.")
}

func TestTheOnlyAdministratorCannotLockEveryoneOut(t *testing.T) {
	t.Parallel()
	v := logIn(t, harness.StartNode(t), "guest", "guest")
	v.post("/users?do=save", "name=guest&password=new&confirmed=yes").expect(t, 400, "nobody would be left")
	v.post("/users?do=delete&user=guest", "confirmed=yes").expect(t, 400, "nobody would be left")
	v.get("/users").expect(t, 200, "<bdi>administrator</bdi>")
}

func TestAPolicysQuestionNamesWhatIsLost(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	declare(channel, "jobs.a", nil)
	declare(channel, "jobs.b", nil)
	put(t, node, "/api/policies/%2F/jobs", `{"pattern":"^jobs","apply-to":"queues","priority":2,"definition":{"replication-factor":2,"max-length":5}}`)
	v := logIn(t, node, "guest", "guest")
	v.get("/policies").says(t, `href="./policies?edit=jobs&vhost=%2F#save"`)
	v.get("/policies?edit=jobs&vhost=%2F").says(t, `name="pattern" value="^jobs"`, `name="priority" value="2"`, `{"max-length":5,"replication-factor":2}</textarea>`)

	form := func(name, pattern, priority string) string {
		return url.Values{"vhost": {"/"}, "name": {name}, "pattern": {pattern}, "apply": {"queues"}, "priority": {priority}, "definition": {`{"max-length":9}`}}.Encode()
	}
	v.post("/policies?do=save", form("higher", "b$", "3")).says(t, "1 queue (jobs.b) would lose replication-factor, now 2.", "would have max-length go from 5 to 9.")
	question := v.post("/policies?do=save", form("jobs", "^jobs", "2"))
	question.says(t, "It replaces the policy", "The key replication-factor, now 2, is lost.", "2 queues (jobs.a, jobs.b) would lose replication-factor")
	harness.Equal(t, "the policy after the questions", node.Queue("jobs.b").Policy, "jobs")

	// A yes covers only the policy that the question described.
	seen := regexp.MustCompile(`name="seen" value="(.*?)">`).FindStringSubmatch(question.text)[1]
	put(t, node, "/api/policies/%2F/jobs", `{"pattern":"^jobs","definition":{"dead-letter-exchange":"x"}}`)
	v.post("/policies?do=save", form("jobs", "^jobs", "2")+"&confirmed=yes&seen="+url.QueryEscape(seen)).expect(t, 412, "changed or deleted meanwhile")
}
