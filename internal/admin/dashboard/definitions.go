package dashboard

import (
	"io"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var definitionsPage = page{
	name: "definitions", section: "Definitions", load: func(v *visit) (any, error) { return v.vhosts() },
	actions: map[string]action{"import": {run: importDefinitions}},
}

func (v *visit) export() {
	path := within("/api/definitions", v.Query("vhost"))
	a, err := v.send(http.MethodGet, path, nil)
	if err != nil {
		v.show(err)
		return
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", `attachment; filename="definitions.json"`)
	_, _ = a.WriteTo(v.w) // the visitor has gone
}

// importDefinitions passes the file on as it arrives, so the form has its other fields first.
func importDefinitions(v *visit) (string, error) {
	const maxFields = 8
	form, err := v.request.MultipartReader()
	fields := url.Values{}
	v.request.PostForm = fields // so that a refusal shows them again
	for i := 0; err == nil && i < maxFields; i++ {
		var part *multipart.Part
		if part, err = form.NextPart(); err != nil {
			break
		} else if part.FormName() == "file" {
			return importFile(v, part)
		}
		var value []byte
		value, err = io.ReadAll(io.LimitReader(part, 1<<10))
		fields.Set(part.FormName(), string(value))
	}
	return "", mistake("The form has no file.")
}

func importFile(v *visit, file io.Reader) (string, error) {
	if v.field("confirmed") != "yes" {
		return "", mistake("Confirm that the file may replace users, permissions and policies.")
	}
	path := within("/api/definitions", v.field("vhost"))
	a, err := v.send(http.MethodPost, link(path, "report", "true", "skip_unsupported", v.field("skip")), file)
	if err != nil {
		return "", err
	}
	report := &schema.Imported{}
	v.Result = report
	return "", schema.Decode(a.Bytes(), report)
}
