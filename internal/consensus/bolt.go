package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const formatVersion = 1

var (
	stateBucket, logBucket               = []byte("state"), []byte("log")
	formatKey, hardStateKey, snapshotKey = []byte("format"), []byte("hard-state"), []byte("snapshot")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Bolt is a Disk in a bbolt file. Every value starts with its CRC-32C.
type Bolt struct {
	path string
	db   *bbolt.DB
}

// OpenBolt opens the file, making it if it is missing.
func OpenBolt(path string) (*Bolt, error) {
	b := &Bolt{path: path}
	err := b.guard(func() (err error) {
		b.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
		if err != nil {
			return err
		}
		if err := b.db.Update(prepare); err != nil {
			return errors.Join(err, b.db.Close())
		}
		return nil
	})
	return b, err
}

// guard names the file in errors. bbolt answers damaged pages with a panic or a fault.
func (b *Bolt) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", b.path, err)
		}
	}()
	return use()
}

func prepare(tx *bbolt.Tx) error {
	if state := tx.Bucket(stateBucket); state != nil {
		if version := state.Get(formatKey); !bytes.Equal(version, []byte{formatVersion}) {
			return fmt.Errorf("it has format version %v, and this Warren reads version %d: run a newer Warren", version, formatVersion)
		}
		return nil
	}
	state, err := tx.CreateBucket(stateBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(logBucket)
	return errors.Join(err, state.Put(formatKey, []byte{formatVersion}))
}

// Close closes the file.
func (b *Bolt) Close() error { return b.db.Close() }

// Load implements Disk.
func (b *Bolt) Load() (stored Record, err error) {
	err = b.guard(func() error {
		return b.db.View(func(tx *bbolt.Tx) error {
			stored = Record{HardState: &pb.HardState{}, Snapshot: &pb.Snapshot{}}
			state := tx.Bucket(stateBucket)
			if err := errors.Join(get(state.Get(hardStateKey), stored.HardState), get(state.Get(snapshotKey), stored.Snapshot)); err != nil {
				return err
			}
			if state.Stats().KeyN != 1+min(len(state.Get(hardStateKey)), 1)+min(len(state.Get(snapshotKey)), 1) {
				return errors.New("the file is damaged: it has a key that is not Warren's")
			}
			next := stored.Snapshot.GetMetadata().GetIndex() + 1
			return tx.Bucket(logBucket).ForEach(func(_, value []byte) error {
				entry := &pb.Entry{}
				if err := get(value, entry); err != nil {
					return err
				}
				if entry.GetIndex() != next {
					return fmt.Errorf("the file is damaged: entry %d is missing", next)
				}
				stored.Entries, next = append(stored.Entries, entry), next+1
				return nil
			})
		})
	})
	return stored, err
}

// Save implements Disk.
func (b *Bolt) Save(changes []Record) error {
	return b.guard(func() error {
		return b.db.Update(func(tx *bbolt.Tx) error {
			for _, change := range changes {
				if err := save(tx.Bucket(stateBucket), tx.Bucket(logBucket), change); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func save(state, log *bbolt.Bucket, change Record) (err error) {
	log.FillPercent = 1 // it only grows at the end
	if change.HardState != nil {
		err = put(state, hardStateKey, change.HardState)
	}
	if change.Snapshot != nil {
		last := change.Snapshot.GetMetadata().GetIndex()
		if change.Restart {
			last = math.MaxUint64
		}
		err = errors.Join(err, put(state, snapshotKey, change.Snapshot), deleteEntries(log, 0, last))
	}
	if len(change.Entries) > 0 {
		err = errors.Join(err, deleteEntries(log, change.Entries[0].GetIndex(), math.MaxUint64))
	}
	for _, entry := range change.Entries {
		err = errors.Join(err, put(log, entryKey(entry.GetIndex()), entry))
	}
	return err
}

func entryKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

func deleteEntries(log *bbolt.Bucket, first, last uint64) error {
	var doomed []uint64 // a cursor skips keys if it moves on after a delete
	cursor := log.Cursor()
	for key, _ := cursor.Seek(entryKey(first)); key != nil && binary.BigEndian.Uint64(key) <= last; key, _ = cursor.Next() {
		doomed = append(doomed, binary.BigEndian.Uint64(key))
	}
	for _, index := range doomed {
		if err := log.Delete(entryKey(index)); err != nil {
			return err
		}
	}
	return nil
}

func put(bucket *bbolt.Bucket, key []byte, value proto.Message) error {
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, crc32.Size), value)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint32(data, crc32.Checksum(data[crc32.Size:], castagnoli))
	return bucket.Put(key, data)
}

func get(data []byte, value proto.Message) error {
	if data == nil {
		return nil
	}
	if len(data) < crc32.Size || binary.LittleEndian.Uint32(data) != crc32.Checksum(data[crc32.Size:], castagnoli) {
		return errors.New("the file is damaged: a record fails its checksum")
	}
	return proto.Unmarshal(data[crc32.Size:], value)
}
