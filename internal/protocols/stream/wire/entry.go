package wire

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/warrenmq/warren/internal/base/field"
)

// A Compression is how a sub-batch is packed.
type Compression uint8

// The compressions.
const (
	Uncompressed Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// An Entry is what one publishing id of a Publish stands for: a message, or a sub-batch of them.
type Entry struct {
	ID uint64
	// Filter is nil unless the entry has a filter value.
	Filter []byte
	Data   []byte

	// In a SubBatch, Data is Count messages, each behind its size. They take Size bytes once they are unpacked.
	SubBatch    bool
	Compression Compression
	Count, Size int
}

// Entries appends those of a Publish, whose publisher has been read. They alias the frame.
func (f *Frame) Entries(all []Entry) []Entry {
	const subBatchBit = 0x80
	for count := f.Count(); count > 0 && f.Err == nil; count-- {
		e := Entry{ID: f.LongLong(), Count: 1}
		if f.Version >= 2 {
			e.Filter = f.Name()
		}
		if e.SubBatch = len(f.Data) > 0 && f.Data[0]&subBatchBit != 0; e.SubBatch {
			e.Compression, e.Count, e.Size = Compression(f.Octet()>>4&7), int(f.Short()), int(f.Long())
		}
		e.Data = f.LongString()
		all = append(all, e)
	}
	return all
}

// Unpack makes a sub-batch an uncompressed one. It takes as much memory as its Size says.
func (e *Entry) Unpack() (err error) {
	var source io.Reader = bytes.NewReader(e.Data)
	switch e.Compression {
	case Gzip:
		source, err = gzip.NewReader(source)
	case Snappy:
		source = s2.NewReader(source, s2.ReaderMaxBlockSize(64<<10))
	case LZ4:
		source = lz4.NewReader(source)
	case Zstd:
		const maxWindow = 16 << 20
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer decoder.Close()
		}
		source = decoder
	default:
		err = fmt.Errorf("compression %d is unknown", e.Compression)
	}
	if err != nil {
		return err
	}
	unpacked := make([]byte, e.Size)
	if _, err := io.ReadFull(source, unpacked); err != nil {
		return err
	} else if more, err := source.Read(make([]byte, 1)); more > 0 || err != nil && !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("it does not end at its size"), err)
	}
	e.Data, e.Compression = unpacked, Uncompressed
	return nil
}

// Messages yields those of an entry that is not compressed. It ends early in one that is not Whole.
func (e *Entry) Messages(yield func([]byte) bool) {
	if !e.SubBatch {
		yield(e.Data)
		return
	}
	for r := (field.Reader{Data: e.Data}); len(r.Data) > 0; {
		if m := r.LongString(); r.Err != nil || !yield(m) {
			return
		}
	}
}

// Whole reports whether the entry is not compressed, and has just the messages that it says.
func (e *Entry) Whole() bool {
	if !e.SubBatch {
		return true
	}
	count, size := 0, 0
	for m := range e.Messages {
		count, size = count+1, size+SizeLength+len(m)
	}
	return e.Compression == Uncompressed && count > 0 && count == e.Count && size == len(e.Data)
}
