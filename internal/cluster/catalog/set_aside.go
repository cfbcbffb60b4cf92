package catalog

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
)

// SetAsidePrefix begins the name of the queue that keeps another's messages which have passed a delivery limit that nobody chose.
const SetAsidePrefix = "amq.set-aside."

// temporarySetAside is how long such a queue may go unused if its source would have gone by itself.
const temporarySetAside = 24 * time.Hour

// IsSetAside reports whether the queue keeps messages that were set aside.
func (d *Definition) IsSetAside() bool { return strings.HasPrefix(d.Name, SetAsidePrefix) }

// SetAsideName names the queue for the messages that this one sets aside. A name that is too long ends in a hash.
func (d *Definition) SetAsideName() string {
	name := SetAsidePrefix + d.Name
	if d.temporary() {
		name = SetAsidePrefix + "temporary." + d.Name
	}
	if len(name) <= math.MaxUint8 {
		return name
	}
	hash := sha256.Sum256([]byte(d.Name))
	ending := fmt.Sprintf("-%x", hash[:8])
	return strings.ToValidUTF8(name[:math.MaxUint8-len(ending)], "") + ending
}

func (d *Definition) temporary() bool { return d.IsExclusive() || d.AutoDelete }

// SetAside defines that queue. It is as safe as this one, and has no limit.
func (q *Queue) SetAside() Definition {
	d := Definition{Vhost: q.Vhost, Name: q.SetAsideName(), Durable: true, Factor: q.Factor, MinCopies: q.MinCopies}
	if q.temporary() {
		d.Arguments = d.Arguments.With("x-expires", field.Int(temporarySetAside.Milliseconds()))
	}
	return d
}
