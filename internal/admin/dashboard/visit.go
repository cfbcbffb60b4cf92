package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// maxFormSize is for all but an upload.
const maxFormSize = 4 << 20

// A visit is one request, and what its template is given.
type visit struct {
	server  *Server
	page    *page
	w       http.ResponseWriter
	request *http.Request
	query   url.Values
	ticket  string
	// filled has the first values of the forms that edit something, by their actions.
	filled map[string]url.Values

	User            user
	Notice, Failure string
	// Data is the page's, and Result that of an action which only looks.
	Data, Result any
}

// A mistake is in what the visitor has entered.
type mistake string

func (m mistake) Error() string { return string(m) }

func address(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// link makes an address out of keys and values in turn. Names travel in the
// query, where no browser takes ".." for a step or changes a line's end.
func link(path string, pairs ...string) string { return address(path, with(url.Values{}, pairs)) }

func with(query url.Values, pairs []string) url.Values {
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// Here is the page's address, with some keys changed.
func (v *visit) Here(pairs ...string) string {
	query := url.Values{}
	for _, key := range v.page.keys {
		with(query, []string{key, v.Query(key)})
	}
	return address("."+v.request.URL.Path, with(query, pairs))
}

// Do is the address of one of the page's actions.
func (v *visit) Do(action string, pairs ...string) string {
	return v.Here(append(pairs, "do", action)...)
}

// Again is the address that the form was sent to.
func (v *visit) Again() string { return address("."+v.request.URL.Path, v.query) }

func (v *visit) Query(key string) string { return v.query.Get(key) }
func (v *visit) Section() string         { return v.page.section }
func (v *visit) Form() url.Values        { return v.request.PostForm }

// Tried reports whether the page answers an action.
func (v *visit) Tried(action string) bool {
	return v.request.Method == http.MethodPost && v.Query("do") == action
}

// Kept is what was entered in a field of the action that the page answers, so that a refusal loses nothing.
func (v *visit) Kept(action, name, otherwise string) string {
	if form := v.entered(action); form != nil {
		return form.Get(name)
	}
	return otherwise
}

// entered is nil for a form that is blank.
func (v *visit) entered(action string) url.Values {
	if v.Tried(action) {
		return v.Form()
	}
	return v.filled[action]
}

func (v *visit) fill(action string, form url.Values) { v.filled = map[string]url.Values{action: form} }

// readForm leaves an upload for its action to read.
func (v *visit) readForm() error {
	if strings.HasPrefix(v.request.Header.Get("Content-Type"), "multipart/") {
		return nil
	}
	v.request.Body = http.MaxBytesReader(v.w, v.request.Body, maxFormSize)
	err := v.request.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return mistake(fmt.Sprintf("A form may have up to %d MiB.", maxFormSize>>20))
	}
	return err
}

func (v *visit) field(name string) string { return v.request.PostForm.Get(name) }
func (v *visit) ticked(name string) bool  { return v.field(name) != "" }

func (v *visit) number(name string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(v.field(name)))
	if err != nil {
		return 0, mistake(fmt.Sprintf("“%s” is not a whole number.", v.field(name)))
	}
	return number, nil
}

// object reads a field that is empty or holds a JSON object.
func (v *visit) object(name string) (schema.Fields, error) {
	fields, text := schema.Fields{}, strings.TrimSpace(v.field(name))
	if text == "" {
		return fields, nil
	} else if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, mistake(fmt.Sprintf(`The %s must be a JSON object, such as {"name": 1}: %v.`, name, err))
	}
	return fields, nil
}

// say words a notice or a question, with the names in quotation marks.
func say(format string, names ...string) string {
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = "“\u2068" + name + "\u2069”" // isolated, so that a name cannot turn the sentence round
	}
	return fmt.Sprintf(format, quoted...)
}

// changed words a difference for a question, or is empty.
func changed(what, from, to string) string {
	if from == to {
		return ""
	}
	return " " + what + say(" goes from %s to %s.", from, to)
}

// asking words a question about the values of some query parameters.
func asking(format string, keys ...string) func(*visit) string {
	return func(v *visit) string {
		names := make([]string, len(keys))
		for i, key := range keys {
			names[i] = v.Query(key)
		}
		return say(format, names...)
	}
}
