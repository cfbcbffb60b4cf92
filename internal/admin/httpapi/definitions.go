package httpapi

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
)

const importTimeout = 5 * time.Minute

func export(c *call) (any, error) {
	private, err := definitions.Copy(c.Operator)
	if err != nil {
		return nil, err
	} else if !c.hasVhost(private) {
		return nil, report.Refusal("vhost_not_found")
	}
	if name := c.query.Get("download"); name != "" {
		c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return definitions.Export(private, c.vhost()), nil
}

// readFile takes the body, or the part named "file" of a form.
func (c *call) readFile() ([]byte, error) {
	form, err := c.request.MultipartReader()
	if err != nil {
		return c.readBody()
	}
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return nil, errors.New(`the form has no part named "file"`)
		} else if err != nil {
			return nil, err
		} else if part.FormName() == "file" {
			return io.ReadAll(part)
		}
	}
}

// importDefinitions goes on if its client leaves, rather than stop half-way.
func importDefinitions(c *call) (any, error) {
	if found, err := c.exists(c.hasVhost); err == nil && !found {
		return nil, errNoVhost
	}
	data, err := c.readWithin(definitions.MaxFileSize, c.readFile)
	if err != nil {
		return nil, err
	}
	file, err := definitions.Parse(data)
	if err != nil {
		return nil, badRequest(err)
	}
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(c.ctx), importTimeout, errTooSlow)
	defer cancel()
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(importTimeout + requestTimeout)) // a closed connection fails the write too
	options := definitions.Options{Defaults: c.Broker.Defaults, Hashing: c.Hashing, Vhost: c.vhost(), SkipUnsupported: c.asks("skip_unsupported")}
	done, err := definitions.Import(ctx, c.Operator, file, options)
	if _, refused := errors.AsType[definitions.Refusal](err); refused {
		return nil, badRequest(err)
	} else if err != nil {
		return nil, err
	}
	definitions.Log(c.server.log.With("user", c.user.Name), done)
	if c.asks("report") || len(done.Skipped) > 0 && options.SkipUnsupported {
		return done, nil
	}
	return noContent, nil
}
