package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// maxEffects keeps a question short enough to be read.
const maxEffects = 12

var policiesPage = page{
	name: "policies", section: "Policies", load: loadPolicies,
	actions: map[string]action{
		"save": {run: savePolicy, ask: askSavePolicy},
		"delete": {ask: asking("Delete the policy %s? Queues lose what it sets, their extra copies included.", "name"), run: func(v *visit) (string, error) {
			return say("Policy %s is deleted.", v.Query("name")), v.delete(v.subject("/api/" + policyRoute(v.query.Has("operator"))))
		}},
	},
}

func policyRoute(operator bool) string {
	if operator {
		return "operator-policies/{}/{}"
	}
	return "policies/{}/{}"
}

func loadPolicies(v *visit) (_ any, err error) {
	var data struct {
		Policies, Operator []schema.Policy
		Vhosts, Targets    []string
	}
	if name := v.Query("edit"); name != "" {
		var p schema.Policy
		if err := v.get(route("/api/"+policyRoute(v.query.Has("operator")), v.Query("vhost"), name), &p); err != nil {
			return nil, err
		}
		v.fill("save", url.Values{
			"name": {p.Name}, "vhost": {p.Vhost}, "pattern": {*p.Pattern}, "apply": {p.ApplyTo}, "priority": {strconv.Itoa(int(p.Priority))},
			"definition": {asJSON(p.Definition)}, "operator": {v.Query("operator")},
		})
	}
	data.Targets = []string{"queues", "classic_queues", "quorum_queues", "streams", "exchanges", "all"}
	data.Vhosts, err = v.vhosts()
	return &data, cmp.Or(err, v.get("/api/policies", &data.Policies), v.get("/api/operator-policies", &data.Operator))
}

// enteredPolicy returns the form's policy, and its route below /api/.
func enteredPolicy(v *visit) (schema.Policy, string, error) {
	definition, err := v.object("definition")
	priority, priorityErr := v.number("priority")
	if err = cmp.Or(err, priorityErr); err == nil && v.field("name") == "" {
		err = mistake("A policy needs a name.")
	}
	policy := schema.Policy{Pattern: new(v.field("pattern")), ApplyTo: v.field("apply"), Definition: definition, Priority: schema.Number(priority)}
	return policy, route(policyRoute(v.ticked("operator")), v.field("vhost"), v.field("name")), err
}

func askSavePolicy(v *visit) string {
	policy, path, err := enteredPolicy(v)
	if err != nil {
		return "" // saving fails in the same way
	}
	question := say("Apply the policy %s to all that matches %s?", v.field("name"), v.field("pattern"))
	if v.field("pattern") == "" {
		question = say("Apply the policy %s to everything in the vhost?", v.field("name"))
	}
	if old := (schema.Policy{}); v.look("/api/"+path, &old) == nil {
		question += " It replaces the policy of that name." + policyChanges(&old, &policy)
	}
	var effects []schema.Effect
	_ = v.post("/api/warren/"+path+"/trial", policy, &effects) // saving names the fault
	for _, effect := range effects[:min(len(effects), maxEffects)] {
		question += describeEffect(effect)
	}
	if len(effects) > maxEffects {
		question += " There are " + plural(len(effects)-maxEffects, "more change") + " of this kind."
	}
	return question + " A limit or a time to live may remove stored messages at once."
}

func policyChanges(old, policy *schema.Policy) (text string) {
	for _, key := range slices.Sorted(maps.Keys(old.Definition)) {
		if value, kept := policy.Definition[key]; kept {
			text += changed(say("The key %s", key), asJSON(old.Definition[key]), asJSON(value))
		} else {
			text += say(" The key %s, now %s, is lost.", key, asJSON(old.Definition[key]))
		}
	}
	return text + changed("The pattern", *old.Pattern, *policy.Pattern) + changed("What it applies to", old.ApplyTo, policy.ApplyTo) +
		changed("The priority", asJSON(old.Priority), asJSON(policy.Priority))
}

func describeEffect(e schema.Effect) string {
	names := strings.Join(e.Examples, ", ")
	if e.Count > len(e.Examples) {
		names += ", …"
	}
	subject := " " + plural(e.Count, e.Kind) + say(" (%s) would ", names)
	if e.To == nil {
		return subject + say("lose %s, now %s.", e.Key, string(e.From))
	}
	return subject + say("have %s go from %s to %s.", e.Key, string(e.From), string(e.To))
}

func savePolicy(v *visit) (string, error) {
	policy, path, err := enteredPolicy(v)
	if err != nil {
		return "", err
	}
	return say("Policy %s is saved.", v.field("name")), v.putIfUnchanged("/api/"+path, policy)
}
