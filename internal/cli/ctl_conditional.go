package cli

import (
	"errors"
	"net/http"
)

// A PUT creates what is not there and replaces what is, so these look first, and make the PUT depend on what they saw.

// maxUpdates bounds the tries of an update that others keep overtaking.
const maxUpdates = 10

// create leaves alone what exists.
func (c *invocation) create(template string, body object) (created bool, err error) {
	if err := c.get(template, new(object)); !errors.Is(err, errNotFound) {
		return false, err
	}
	if err = c.putIf(template, body, http.Header{"If-None-Match": {"*"}}); overtaken(err) {
		return false, nil
	}
	return err == nil, err
}

// update replaces what exists with a document made from it.
func (c *invocation) update(template string, updated func(object) object) error {
	path, err := c.path(template)
	if err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		var tag string
		var present object
		if err := c.api.call(c.ctx, apiRequest{method: http.MethodGet, path: path, tag: &tag}, &present); err != nil {
			return err
		}
		condition := http.Header{}
		if tag != "" { // RabbitMQ gives none
			condition.Set("If-Match", tag)
		}
		if err := c.putIf(template, updated(present), condition); !overtaken(err) || tries == maxUpdates {
			return err
		}
	}
}

func overtaken(err error) bool {
	refusal, refused := errors.AsType[*apiRefusal](err)
	return refused && refusal.status == http.StatusPreconditionFailed
}
