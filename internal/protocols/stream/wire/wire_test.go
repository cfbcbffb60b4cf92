package wire

import (
	"bytes"
	"compress/gzip"
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/fuzzing"
)

func FuzzFrame(f *testing.F) {
	var packed bytes.Buffer
	writer, plain := gzip.NewWriter(&packed), Builder{}.Bytes([]byte("one")).Bytes([]byte("two")).Data
	_, _ = writer.Write(plain)
	_ = writer.Close()
	f.Add(Begin(nil, Publish, 2).Long(1).LongLong(7).Text("red").Bytes([]byte("message")).End())
	f.Add(Begin(nil, Publish, 1).Long(1).LongLong(7).Octet(0x90).Short(2).Long(uint32(len(plain))).Bytes(packed.Bytes()).End())
	f.Add(Begin(nil, Create, 1).Map("key", "value").Texts([]string{"a", "b"}).End())
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < SizeLength {
			return
		}
		var entries []Entry
		fuzzing.Bounded(t, len(data), func() {
			frame, publish := Parse(data), Parse(data)
			frame.Map()
			frame.Texts()
			frame.ReadChunk()
			entries = publish.Entries(nil)
		})
		for _, e := range entries {
			if e.Compression != Uncompressed && e.Size < 1<<16 && e.Unpack() == nil && len(e.Data) != e.Size {
				t.Fatalf("an entry of %d bytes unpacks to %d", e.Size, len(e.Data))
			}
			if got := len(slices.Collect(e.Messages)); e.Whole() && got != e.Count {
				t.Fatalf("a whole entry of %d messages has %d", e.Count, got)
			}
		}
	})
}
