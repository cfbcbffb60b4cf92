package route

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"strconv"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// The arguments that have a consistent-hash exchange hash something other than the routing key.
const (
	HashHeader   = "hash-header"
	HashProperty = "hash-property"
)

// HashProperties are the values of HashProperty.
var HashProperties = []string{"message_id", "correlation_id", "timestamp"}

// Weight reads a consistent-hash binding's key.
func Weight(key string) (int, bool) {
	weight, err := strconv.Atoi(key)
	return weight, err == nil
}

// A consistentHash index gives each key to the binding that scores highest for
// it. So a binding that comes or goes moves only its own share, on every node alike.
type consistentHash struct {
	bindings list
	// shares are in the order of the bindings.
	shares []share
}

type share struct {
	seed   uint64
	weight float64
}

func hashOf(data []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(data) // it never fails
	return hash.Sum64()
}

func (c *consistentHash) add(binding *catalog.Binding) {
	weight, _ := Weight(binding.Key)
	seed := hashOf(binary.BigEndian.AppendUint64([]byte(binding.Exchange), uint64(binding.Queue)))
	c.bindings.add(binding)
	c.shares = append(c.shares, share{mix(seed), float64(weight)})
}

func (c *consistentHash) remove(binding *catalog.Binding) {
	last := len(c.shares) - 1
	c.shares[c.bindings.take(binding)] = c.shares[last]
	c.shares = c.shares[:last]
}

func (c *consistentHash) match(s *search) {
	if part, instead := s.hashedPart(); instead {
		c.choose(s, part)
		return
	}
	for i := 0; i < len(s.keys) && !s.spent(); i++ {
		c.choose(s, s.keys[i])
	}
}

func (c *consistentHash) choose(s *search, key []byte) {
	const sharesPerStep = 2
	s.steps += lookupSteps + len(c.shares)/sharesPerStep + len(key)/keyBytesPerStep
	var best *catalog.Binding
	hash, highest := hashOf(key), 0.0
	for place, each := range c.shares {
		uniform := (float64(mix(hash^each.seed)>>12) + 0.5) / (1 << 52)
		// As -log(u) is at least 1-u, nearly all lose without their logarithm. The margin covers rounding.
		if each.weight < 0.999*highest*(1-uniform) {
			continue
		}
		if score := -each.weight / math.Log(uniform); score > highest {
			best, highest = c.bindings.all[place], score
		}
	}
	if best != nil {
		s.add(best)
	}
}

// mix is SplitMix64's finalizer.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// hashedPart returns what the exchange hashes in place of the routing key, if anything.
func (s *search) hashedPart() ([]byte, bool) {
	s.scan(s.exchange.Arguments)
	if name, set := s.exchange.Arguments.Get(HashHeader); set {
		value, _ := s.header(name.Data)
		return value.Canonical(), true
	}
	name, set := s.exchange.Arguments.Get(HashProperty)
	if !set {
		return nil, false
	}
	var properties message.Properties
	s.complete()
	if s.scan(s.message.Properties); properties.Parse(s.message.Properties) != nil {
		return nil, true
	}
	switch string(name.Data) {
	case "message_id":
		return properties.MessageID, true
	case "correlation_id":
		return properties.CorrelationID, true
	default:
		return binary.BigEndian.AppendUint64(nil, properties.Timestamp), true
	}
}
