package codec

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/test/fuzzing"
)

func TestFrameLayout(t *testing.T) {
	got := AppendHeartbeat(AppendFrame(nil, FrameBody, 0x0102, []byte("hi")))
	if want := fuzzing.Unhex(t, "03 0102 00000002 6869 ce  08 0000 00000000 ce"); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestFrameIsParsedOnlyOnceItIsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]FrameType{FrameMethod, FrameHeader, FrameBody, FrameHeartbeat}).Draw(t, "type")
		channel, payload := rapid.Uint16().Draw(t, "channel"), fuzzing.DrawBytes(t, 0, 300)
		encoded := AppendFrame(nil, kind, channel, payload)
		for cut := range encoded {
			if _, need, err := ParseFrame(encoded[:cut], len(payload)); err != nil || need <= cut || need > len(encoded) {
				t.Fatalf("%d of %d bytes: needs %d, %v", cut, len(encoded), need, err)
			}
		}
		frame, size, err := ParseFrame(append(encoded, fuzzing.DrawBytes(t, 0, 9)...), len(payload))
		if err != nil || size != len(encoded) || frame.Type != kind || frame.Channel != channel || !bytes.Equal(frame.Payload, payload) {
			t.Fatalf("got %+v of %d bytes, %v", frame, size, err)
		}
	})
}

func TestBadFramesAreRefusedWithoutWaitingForTheRest(t *testing.T) {
	for encoded, reason := range map[string]string{
		"00 0000 00000001":       "unknown_frame",
		"04 0000 00000001":       "unknown_frame",
		"09 0000 00000001":       "unknown_frame",
		"01 0000 00001001":       "frame_too_large,4097,4096",
		"03 0001 80000000":       "frame_too_large,2147483648,4096",
		"03 0001 ffffffff":       "frame_too_large,4294967295,4096",
		"03 0001 00000001 00 cd": "invalid_frame_end_marker,205",
	} {
		_, _, err := ParseFrame(fuzzing.Unhex(t, encoded), 4096)
		wantRefusal(t, err, FrameError, reason)
	}
}

func TestDamagedFramesAreRefusedOrFaithful(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := fuzzing.Damage(t, AppendFrame(nil, FrameMethod, 1, fuzzing.DrawBytes(t, 0, 20)))
		frame, size, err := ParseFrame(data, MinFrameMax)
		if err == nil && size <= len(data) && !bytes.Equal(AppendFrame(nil, frame.Type, frame.Channel, frame.Payload), data[:size]) {
			t.Fatalf("%x was read as %+v", data, frame)
		}
	})
}

func TestReplyTextFitsAShortString(t *testing.T) {
	if got := Errorf(NotFound, "no queue '%s'", "q").ReplyText(); got != "NOT_FOUND - no queue 'q'" {
		t.Errorf("got %q", got)
	}
	for _, reason := range []string{"\xff", strings.Repeat("x", 244), strings.Repeat("注", 99), "x" + strings.Repeat("注", 99)} {
		if text := Errorf(NotFound, "%s", reason).ReplyText(); len(text) > 255 || !utf8.ValidString(text) || !strings.HasPrefix(text, "NOT_FOUND - ") {
			t.Errorf("got %q", text)
		}
	}
}

func TestWhichCodesCloseTheConnection(t *testing.T) {
	for want, codes := range map[bool][]Code{
		false: {312, 403, 404, 405, 406},
		true:  {320, 501, 502, 503, 504, 505, 506, 530, 540, 541},
	} {
		for _, code := range codes {
			if code.ClosesConnection() != want {
				t.Errorf("%v: want %t", code, want)
			}
		}
	}
}

func wantRefusal(t testing.TB, err *Error, code Code, reason string) {
	t.Helper()
	if err == nil || err.Code != code || !strings.Contains(err.Reason, reason) {
		t.Errorf("got %v, want %v with %q", err, code, reason)
	}
}
