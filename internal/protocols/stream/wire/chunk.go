package wire

import (
	"encoding/binary"
	"hash/crc32"
)

// chunkMagic is the first byte of a chunk: 5, and version 0.
const chunkMagic = 0x50

// ChunkHeaderSize is what precedes a chunk's entries.
const ChunkHeaderSize = 48

// A Chunk is consecutive messages in a Deliver.
type Chunk struct {
	Count int
	// Time is in Unix milliseconds.
	Time  int64
	First uint64
}

// PutHeader fills in the room that has been left before some entries, each of which is a size and a message.
func (c Chunk) PutHeader(chunk []byte) {
	const epoch = 1 // clients have no use for it
	entries := chunk[ChunkHeaderSize:]
	b := Builder{Data: chunk[:0]}.Octet(chunkMagic).Octet(0).Short(uint16(c.Count)).Long(uint32(c.Count)).LongLong(uint64(c.Time)).LongLong(epoch)
	b.LongLong(c.First).Long(crc32.ChecksumIEEE(entries)).Long(uint32(len(entries))).LongLong(0)
}

// ReadChunk reads the rest of a Deliver, and returns its entries.
func (f *Frame) ReadChunk() (c Chunk, entries []byte) {
	header := f.Take(ChunkHeaderSize)
	if header == nil {
		return c, nil
	}
	order := binary.BigEndian
	return Chunk{int(order.Uint32(header[4:])), int64(order.Uint64(header[8:])), order.Uint64(header[24:])}, f.Take(int(order.Uint32(header[36:])))
}
