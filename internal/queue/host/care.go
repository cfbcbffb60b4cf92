package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxCareAtOnce is how many idle queues one iteration looks at. One change of the catalog may concern them all.
const maxCareAtOnce = 500

// considerCare has an idle queue that this node leads opened soon, if it has work.
func (h *shard) considerCare(record *catalog.Queue) {
	if h.owners[record.ID] == nil && h.leads(record) {
		h.idle = append(h.idle, record.ID)
		if len(h.idle) == 1 {
			h.care.Schedule()
		}
	}
}

func (h *shard) giveCare() {
	count := min(len(h.idle), maxCareAtOnce)
	for _, id := range h.idle[:count] {
		if record := h.Catalog.Queue(id); record != nil && h.boot != 0 && len(record.InSync) > 0 && h.leads(record) && h.needsCare(record) {
			h.lead(record)
		}
	}
	if h.idle = h.idle[count:]; len(h.idle) > 0 {
		h.loop.After(0, h.giveCare)
	}
}

// needsCare reports whether a queue has work for its owner though nobody uses it.
func (h *shard) needsCare(record *catalog.Queue) bool {
	if h.owners[record.ID] != nil {
		return false
	}
	if h.Store.Has(record.ID) && h.Store.Copy(record.ID).MayHaveStaged() {
		return true
	}
	if h.shedsOrExpires(record) || record.Persisted != record.Spreads() || record.Delays != "" || len(record.Gaps) > 0 || record.LossAccepted || record.MustClear() {
		return true
	}
	return record.Replicated() && (record.Successor != 0 || record.Moving() != nil || record.Consumed || record.Timeline == record.Epoch ||
		h.Catalog.AwaitsOpening(record) || h.mayHaveGoneBack(record) ||
		slices.ContainsFunc(record.Copies, func(node ident.Node) bool {
			// A copy that has restarted may have gone back in time, which only an open epoch shows.
			member := h.Catalog.Member(node)
			return slices.Contains(record.InSync, node) != (member.Health == catalog.Running) ||
				node != h.Node && h.Store.Has(record.ID) && member.Registered > max(record.Created, record.Granted)
		}))
}

// shedsOrExpires reports whether a queue may lose messages by itself, or go.
func (h *shard) shedsOrExpires(record *catalog.Queue) bool {
	stored, found := h.Stored(record.ID)
	if !found && !record.MayExpire() {
		return false // a policy may concern a great many such queues, and reading the settings takes long
	}
	s := record.Settings()
	sheds := s.MessageTTL != catalog.None || s.MaxLength != catalog.None || s.MaxBytes != catalog.None || s.DeadLetters != nil ||
		s.Stream != nil && (s.Stream.MaxAge != catalog.None || s.Stream.MaxBytes != catalog.None) ||
		s.SetsAside && found && h.Store.Copy(record.ID).Annotations() != nil
	return sheds && stored.Messages > 0 || s.Expires != catalog.None
}
