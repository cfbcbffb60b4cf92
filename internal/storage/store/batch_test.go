package store

import (
	"math/rand/v2"
	"sync"
	"testing"
)

func TestABatchThatShardsFillInParallelHasTheChecksumOfItsBytes(t *testing.T) {
	for seed := range uint64(20) {
		b := &batch{file: seed, data: make([]byte, batchHeaderSize), tail: []byte("tail")[:seed%5]}
		var mutex sync.Mutex
		var shards sync.WaitGroup
		for shard := range uint64(4) {
			shards.Go(func() {
				random := rand.NewChaCha8([32]byte{byte(seed), byte(shard)})
				for range 10 * seed { // the last seeds pass maxBatchSize
					payload := make([]byte, rand.New(random).IntN(4*chunkSize)>>(random.Uint64()%8))
					_, _ = random.Read(payload)
					mutex.Lock()
					r := b.reserve(recordEntry, []byte{byte(shard)}, payload)
					mutex.Unlock()
					r.fill(payload)
				}
			})
		}
		shards.Wait()
		if got, want := b.checksum(), checksum(append(b.data[batchHeaderSize:], b.tail...), b.file); got != want {
			t.Errorf("seed %d: %d bytes have checksum %x, want %x", seed, len(b.data), got, want)
		}
	}
}
