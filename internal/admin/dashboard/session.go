package dashboard

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const (
	noticeTime = time.Minute
	// maxCookieText keeps a cookie within the 4 KiB that browsers store.
	maxCookieText = 2048
)

// A seal makes cookies that only the cluster's nodes can read or forge. So no node keeps a list of sessions.
type seal struct {
	cipher cipher.AEAD
	// prefix tells clusters on one host apart, since a cookie goes to all of its ports.
	prefix string
}

func newSeal(secret string) seal {
	const keySize, tagSize = 32, 4
	material, _ := hkdf.Key(sha256.New, []byte(cmp.Or(secret, rand.Text())), nil, "warren dashboard", keySize+tagSize) // these sizes are valid
	block, _ := aes.NewCipher(material[:keySize])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return seal{aead, "warren-" + hex.EncodeToString(material[keySize:]) + "-"}
}

type sealed struct {
	Text          []byte
	Made, Expires time.Time
}

// setCookie removes the cookie if it is to last no time.
func (v *visit) setCookie(name, text string, lasts time.Duration) {
	s, secure := v.server.seal, v.request.TLS != nil || v.request.Header.Get("X-Forwarded-Proto") == "https"
	cookie := &http.Cookie{Name: s.prefix + name, MaxAge: -1, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode}
	if lasts > 0 {
		plain, _ := json.Marshal(sealed{[]byte(text), time.Now(), time.Now().Add(lasts)}) // JSON can hold these
		cookie.Value, cookie.MaxAge = base64.RawURLEncoding.EncodeToString(s.cipher.Seal(nil, nil, plain, []byte(name))), int(lasts.Seconds())
	}
	http.SetCookie(v.w, cookie)
}

// cookie is empty if there is none, or it is forged, or older than its maker or this node allows.
func (v *visit) cookie(name string, lasts time.Duration) string {
	s := v.server.seal
	cookie, err := v.request.Cookie(s.prefix + name)
	if err != nil {
		return ""
	}
	data, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // what is broken does not open
	plain, _ := s.cipher.Open(nil, nil, data, []byte(name))
	var content sealed
	if json.Unmarshal(plain, &content) != nil || time.Now().After(content.Expires) || time.Since(content.Made) > lasts {
		return ""
	}
	return string(content.Text)
}

func (v *visit) leaveNotice(notice string) {
	v.setCookie("notice", notice[:min(len(notice), maxCookieText)], noticeTime)
}

// takeNotice leaves the notice alone if the request only refreshes an open page.
func (v *visit) takeNotice() string {
	notice := v.cookie("notice", noticeTime)
	if notice == "" || v.request.Header.Get("X-Refresh") != "" {
		return ""
	}
	v.setCookie("notice", "", 0)
	return strings.ToValidUTF8(notice, "")
}

// A user is who is logged in.
type user struct {
	Name string
	Tags schema.Tags
}

func (u user) is(tag string) bool {
	return slices.Contains(u.Tags, tag) || slices.Contains(u.Tags, "administrator")
}

// These only decide what is offered. The API decides what is allowed.
func (u user) Administers() bool { return u.is("administrator") }
func (u user) Monitors() bool    { return u.is("monitoring") }
func (u user) MakesPolicy() bool { return u.is("policymaker") }

// resume has the API check the login anew, so a logout, a new password or a deleted user ends it. If that fails, it has answered.
func (v *visit) resume() bool {
	var err error = refusal{status: http.StatusUnauthorized}
	if v.ticket = v.cookie("login", v.server.loginTime); v.ticket != "" {
		err = v.get("/api/whoami", &v.User)
	}
	if refused, _ := errors.AsType[refusal](err); refused.status == http.StatusUnauthorized {
		v.setCookie("login", "", 0)
		v.redirect("login?" + url.Values{"next": {v.Here()}}.Encode())
	} else if err != nil {
		v.Failure = err.Error()
		v.render(http.StatusServiceUnavailable, "failure", nil)
	}
	return err == nil
}

func (v *visit) serveLogin(posted bool) {
	status := http.StatusOK
	if posted {
		err := v.logIn()
		if err == nil {
			v.setCookie("login", v.ticket, v.server.loginTime)
			v.redirect(v.next())
			return
		}
		status, v.Failure = http.StatusForbidden, err.Error()
	}
	if warning := v.cookie("warning", noticeTime); warning != "" && !posted {
		v.Failure = warning
		v.setCookie("warning", "", 0)
	}
	v.render(status, "login", v.next())
}

func (v *visit) logIn() error {
	if err := v.readForm(); err != nil {
		return err
	}
	a, err := v.sendTo(http.HandlerFunc(v.server.api.LogIn), http.MethodPost, "/", nil, func(request *http.Request) {
		request.SetBasicAuth(v.field("user"), v.field("password"))
	})
	if err == nil {
		v.ticket = a.String()
	}
	return err
}

// next is where to go after the login. It is always one of the pages.
func (v *visit) next() string {
	path, query, _ := strings.Cut(strings.TrimPrefix(v.query.Get("next"), "./"), "?")
	values, err := url.ParseQuery(query)
	if shown := pages["/"+path]; shown == nil || shown.load == nil || path == "" || err != nil {
		path = "./"
	}
	return address(path, values)
}

// logOut also ends a login that is too old for this node, since another may allow more time.
func (v *visit) logOut() {
	if ticket := v.cookie("login", math.MaxInt64); ticket != "" {
		if err := v.server.api.LogOut(v.request.Context(), ticket); err != nil {
			v.setCookie("warning", "This browser is logged out, but a copy of its cookie may still work elsewhere: "+err.Error()+".", noticeTime)
		}
	}
	v.setCookie("login", "", 0)
	v.redirect("login")
}
