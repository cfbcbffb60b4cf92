package socket

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

// writing is a Writer on a pipe, which has no buffer and keeps writes apart.
type writing struct {
	*Writer
	t      *testing.T
	peer   net.Conn
	onDone func()
}

func withWriter(t *testing.T, test func(*testing.T, *writing)) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.NewReal()
		defer l.Stop()
		conn, peer := net.Pipe()
		defer func() { _ = peer.Close() }()
		w := &writing{t: t, peer: peer, onDone: func() {}}
		l.Do(func() { w.Writer = NewWriter(l, conn, func() { w.onDone() }) })
		test(t, w)
	})
}

func (w *writing) add(text string) { w.Commit(append(w.Reserve(len(text)), text...)) }

// iteration adds the texts in one iteration.
func (w *writing) iteration(texts ...string) {
	w.loop.Do(func() {
		for _, text := range texts {
			w.add(text)
		}
	})
	synctest.Wait()
}

func (w *writing) expectWrite(want string) {
	w.t.Helper()
	got := make([]byte, 100)
	if n, err := w.peer.Read(got); err != nil || string(got[:n]) != want {
		w.t.Fatalf("got %q, %v; want %q", got[:n], err, want)
	}
}

func (w *writing) expectBacklog(want int) {
	w.t.Helper()
	synctest.Wait()
	w.loop.Do(func() {
		if got := w.Backlog(); got != want {
			w.t.Errorf("the backlog is %d, want %d", got, want)
		}
	})
}

func TestOutputGathersWhileAWriteIsUnderWay(t *testing.T) {
	withWriter(t, func(_ *testing.T, w *writing) {
		w.iteration("a", "b")
		w.iteration("c")
		w.iteration("d", "e")
		w.expectBacklog(5)
		w.expectWrite("ab")
		w.expectBacklog(3)
		w.expectWrite("cde")
		w.expectBacklog(0)
		w.iteration("f")
		w.expectWrite("f")
	})
}

func TestMuchOutputIsWrittenWholeAndInOrder(t *testing.T) {
	withWriter(t, func(t *testing.T, w *writing) {
		var texts []string
		for i, size := range []int{1, pieceSize / 2, pieceSize, 0, 3 * pieceSize, 5, pieceSize - 5, 1, pieceSize, 2} {
			texts = append(texts, strings.Repeat(string(rune('a'+i)), size))
		}
		want := strings.Join(texts, "")
		w.iteration(texts...)
		w.iteration(texts...)
		w.expectBacklog(2 * len(want))
		w.loop.Do(w.Close)
		if got, err := io.ReadAll(w.peer); err != nil || string(got) != want+want {
			t.Errorf("got %d bytes of %d, or not in order: %v", len(got), 2*len(want), err)
		}
		w.expectBacklog(0)
	})
}

func TestWrittenSeesTheSmallerBacklogAndMayAddMore(t *testing.T) {
	withWriter(t, func(_ *testing.T, w *writing) {
		w.onDone = func() {
			if w.onDone = func() {}; w.Backlog() == 0 {
				w.add("more")
			}
		}
		w.iteration("first")
		w.expectWrite("first")
		w.expectWrite("more")
	})
}

func TestCloseWritesTheBacklogFirst(t *testing.T) {
	for _, texts := range [][]string{{"", ""}, {"a", ""}, {"a", "b"}} {
		withWriter(t, func(t *testing.T, w *writing) {
			w.iteration(texts[0])
			w.loop.Do(func() {
				w.add(texts[1])
				w.Close()
			})
			if got, err := io.ReadAll(w.peer); err != nil || string(got) != texts[0]+texts[1] {
				t.Errorf("%q: got %q, %v", texts, got, err)
			}
		})
	}
}

func TestCloseGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	withWriter(t, func(t *testing.T, w *writing) {
		w.iteration("stuck")
		w.iteration("behind it")
		w.loop.Do(w.Close)
		began := time.Now()
		if _, err := w.socket.Read(make([]byte, 1)); err == nil || time.Since(began) != lingerTime {
			t.Errorf("the connection ended after %v with %v", time.Since(began), err)
		}
		w.expectBacklog(0)
	})
}

func TestEveryByteThatASlowPeerTakesIsProgress(t *testing.T) {
	withWriter(t, func(t *testing.T, w *writing) {
		w.iteration("abc")
		for taken := range uint64(3) {
			time.Sleep(time.Minute)
			if w.Progress() != taken {
				t.Fatalf("the progress is %d after %d bytes", w.Progress(), taken)
			}
			if _, err := w.peer.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
		}
		w.expectBacklog(0)
	})
}

type unwritable struct{ net.Conn }

func (unwritable) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestAFailedWriteClosesTheConnectionAndDropsOutput(t *testing.T) {
	withWriter(t, func(t *testing.T, w *writing) {
		w.socket = unwritable{w.socket}
		piece := strings.Repeat("x", pieceSize)
		w.iteration("fails", piece, piece)
		w.iteration("dropped", piece, piece)
		w.expectBacklog(0)
		if got, err := io.ReadAll(w.peer); err != nil || len(got) > 0 {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
