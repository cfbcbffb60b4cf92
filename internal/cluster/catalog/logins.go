package catalog

import (
	"cmp"
	"slices"
)

// maxLogouts is how many of a user's logouts are remembered. One more ends all the logins up to the oldest of them.
const maxLogouts = 100

// Login names one login to the dashboard. The catalog hears only of its end, so that logging in needs no majority.
type Login struct {
	// Began is the catalog's index when the password was checked.
	Began Index  `json:"began"`
	Nonce uint64 `json:"nonce"`
}

// Logout ends a login.
type Logout struct {
	User  string `json:"user"`
	Login Login  `json:"login"`
}

// LoggedIn reports whether a login is this user's, and has not been ended.
func (u *User) LoggedIn(login Login) bool {
	return login.Began >= max(u.Created, u.LoginsFrom) && !slices.Contains(u.Logouts, login)
}

func (c *Catalog) logOut(command *Logout) {
	old := c.users[command.User]
	if old == nil || !old.LoggedIn(command.Login) {
		return
	}
	user := *old
	user.Logouts = append(slices.Clone(old.Logouts), command.Login)
	slices.SortStableFunc(user.Logouts, func(a, b Login) int { return cmp.Compare(a.Began, b.Began) })
	if len(user.Logouts) > maxLogouts {
		user.LoginsFrom, user.Logouts = max(user.LoginsFrom, min(user.Logouts[0].Began+1, c.index)), user.Logouts[1:]
	}
	c.users[user.Name] = &user
}
