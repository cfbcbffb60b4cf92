package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// A refusal waits for firstDelay, and twice as long for each further guess from its address at that user.
	firstDelay, lastDelay = 100 * time.Millisecond, 2 * time.Second
	forgiveAfter          = time.Minute
	maxRemembered         = 1 << 16
)

// The reasons for a refusal. They name no user, since people type passwords there.
var (
	ErrWrong  = errors.New("the user is unknown or the password is wrong")
	ErrRemote = errors.New("the user can only connect via localhost")
)

// Login is an attempt to log in. Stored is the user's password, which is zero for an unknown one.
type Login struct {
	User, Password string
	Stored         Password
	From           netip.Addr
}

// Checker checks logins for any goroutine.
//
// A slow hash is computed once for the right password. From then on a quick
// digest in memory tells right from wrong. Until then, attempts share half of
// the cores, and those from the addresses with the fewest failures go first.
// Only refusals are delayed, and nobody is ever locked out.
type Checker struct {
	loopbackUsers []string
	secret        string

	mutex    sync.Mutex
	right    map[string]digest
	wrong    map[attempt]struct{}
	failures map[source]failures
	jobs     map[attempt]*job
	lastJob  int
	workers  int
}

type digest [sha256.Size]byte

// An attempt is one password for one stored hash.
type attempt struct {
	hash   string
	digest digest
}

// A source is an address and the digest of a user's name, or an address alone.
type source struct {
	from netip.Addr
	user digest
}

type failures struct {
	count int
	last  time.Time
	guess digest
}

type job struct {
	attempt
	login           Login
	number, waiters int
	running         bool
	done            chan struct{}
	matches         bool
}

// NewChecker makes a Checker that admits some users only from loopback.
func NewChecker(loopbackUsers []string) *Checker {
	return &Checker{
		loopbackUsers: loopbackUsers, secret: rand.Text(),
		right: map[string]digest{}, wrong: map[attempt]struct{}{}, failures: map[source]failures{}, jobs: map[attempt]*job{},
	}
}

// Reachable reports whether a user may connect from an address.
func (c *Checker) Reachable(user string, from netip.Addr) bool {
	return from.Unmap().IsLoopback() || !slices.Contains(c.loopbackUsers, user)
}

// Learn spares a password that has just been hashed here its first check.
func (c *Checker) Learn(stored Password, password string) {
	if a := c.attempt(Login{Password: password, Stored: stored}); password != "" && stored.Algorithm == PBKDF2 {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		remember(c.right, a.hash, a.digest)
	}
}

// Admits reports, without waiting, whether a login is known to be good. If not, Check decides.
func (c *Checker) Admits(login Login) bool {
	if login.Stored.Algorithm != PBKDF2 {
		return c.Reachable(login.User, login.From) && login.Stored.Matches(login.Password)
	}
	a := c.attempt(login)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.Reachable(login.User, login.From) && c.right[a.hash] == a.digest
}

// Check returns nil for a good login. It is slow to refuse.
func (c *Checker) Check(ctx context.Context, login Login) error {
	err := ErrWrong
	if !c.Reachable(login.User, login.From) {
		err = ErrRemote
	} else if c.matches(ctx, login) {
		return nil
	}
	select {
	case <-time.After(c.noteFailure(login)):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Checker) attempt(login Login) attempt {
	return attempt{string(login.Stored.Hash), sha256.Sum256([]byte(c.secret + string(login.Stored.Hash) + login.Password))}
}

func (c *Checker) matches(ctx context.Context, login Login) bool {
	if login.Stored.Algorithm != PBKDF2 || len(login.Stored.Hash) == 0 {
		return login.Stored.Matches(login.Password)
	}
	j := c.submit(login)
	select {
	case <-j.done:
		return j.matches
	case <-ctx.Done():
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if j.waiters--; j.waiters == 0 && !j.running && c.jobs[j.attempt] == j {
			delete(c.jobs, j.attempt)
		}
		return false
	}
}

func (c *Checker) submit(login Login) *job {
	a := c.attempt(login)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if j := c.jobs[a]; j != nil {
		j.waiters++
		return j
	}
	c.lastJob++
	j := &job{attempt: a, login: login, number: c.lastJob, waiters: 1, done: make(chan struct{})}
	if c.jobs[a] = j; !c.settle(j) && c.workers < max(1, runtime.GOMAXPROCS(0)/2) {
		c.workers++
		go c.work()
	}
	return j
}

// settle ends a job whose result is known, and reports whether it was.
func (c *Checker) settle(j *job) bool {
	right, known := c.right[j.hash]
	if _, wrong := c.wrong[j.attempt]; !known && !wrong {
		return false
	}
	j.matches = right == j.digest
	delete(c.jobs, j.attempt)
	close(j.done)
	return true
}

func (c *Checker) work() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for j := c.next(); j != nil; j = c.next() {
		j.running = true
		c.mutex.Unlock()
		matches := j.login.Stored.Matches(j.login.Password)
		c.mutex.Lock()
		if j.running = false; matches {
			remember(c.right, j.hash, j.digest)
		} else {
			remember(c.wrong, j.attempt, struct{}{})
		}
		for _, other := range c.jobs {
			if !other.running {
				c.settle(other)
			}
		}
	}
	c.workers--
}

// next favours the address with the fewest failures, and then the user with the fewest different passwords in line.
func (c *Checker) next() *job {
	waiting := slices.DeleteFunc(slices.Collect(maps.Values(c.jobs)), func(j *job) bool { return j.running })
	if len(waiting) == 0 {
		return nil
	}
	fromAddress, forHash := map[netip.Addr]int{}, map[string]int{}
	for _, j := range waiting {
		fromAddress[j.login.From]++
		forHash[j.hash]++
	}
	suspicion := func(j *job) int { return c.failures[source{from: j.login.From}].count + fromAddress[j.login.From] }
	return slices.MinFunc(waiting, func(a, b *job) int {
		return cmp.Or(suspicion(a)-suspicion(b), forHash[a.hash]-forHash[b.hash], b.waiters-a.waiters, a.number-b.number)
	})
}

// noteFailure returns how long to hold the refusal back. A client that repeats an old password is not guessing.
func (c *Checker) noteFailure(login Login) (delay time.Duration) {
	guess := c.attempt(login).digest
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, key := range []source{{from: login.From}, {login.From, sha256.Sum256([]byte(c.secret + login.User))}} {
		before := c.failures[key]
		if time.Since(before.last) > forgiveAfter {
			before = failures{}
		}
		if delay = firstDelay; before.guess != guess {
			delay, before.count = min(firstDelay<<min(before.count, 10), lastDelay), before.count+1
		}
		remember(c.failures, key, failures{before.count, time.Now(), guess})
	}
	return delay
}

func remember[K comparable, V any](memory map[K]V, key K, value V) {
	if len(memory) >= maxRemembered {
		clear(memory)
	}
	memory[key] = value
}
