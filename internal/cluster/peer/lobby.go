package peer

import (
	"net"
	"slices"
	"sync"
)

// lobbySize is how many connections may be waiting to prove the secret.
const lobbySize = 128

// The lobby bounds the connections that have not proved the secret. A full one
// drops the oldest from the host that has the most, and never the newest: else
// whoever filled it with silent ones would keep every real node out.
type lobby struct {
	lock    sync.Mutex
	waiting []visitor // oldest first
}

type visitor struct {
	conn net.Conn
	host string
}

func (l *lobby) enter(conn net.Conn) {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // without one, all count as one host
	l.lock.Lock()
	defer l.lock.Unlock()
	if len(l.waiting) == lobbySize {
		counts, most := map[string]int{}, 0
		for _, v := range l.waiting {
			counts[v.host]++
			most = max(most, counts[v.host])
		}
		i := slices.IndexFunc(l.waiting, func(v visitor) bool { return counts[v.host] == most })
		_ = l.waiting[i].conn.Close() // a real node dials again
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	l.waiting = append(l.waiting, visitor{conn, host})
}

func (l *lobby) leave(conn net.Conn) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(v visitor) bool { return v.conn == conn })
}
