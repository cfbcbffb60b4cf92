package broker

import (
	"slices"
	"sort"
	"time"

	"github.com/warrenmq/warren/internal/base/paged"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A delivery is messages with consecutive ids and consecutive tags. It has no consumer if it came from a Get.
type delivery struct {
	tag      uint64
	ids      message.Range
	line     *courier.Handle
	consumer *consumer
	// deadline is the broker's uptime at which the consumer times out, or 0. Then line becomes nil, and settling does nothing.
	deadline time.Duration
}

func (d delivery) endTag() uint64 { return d.tag + uint64(d.ids.Len()) }

// cut splits the delivery before a tag.
func (d delivery) cut(tag uint64) (before, after delivery) {
	before, after = d, d
	before.ids.End = d.ids.First + message.ID(tag-d.tag)
	after.tag, after.ids.First = tag, before.ids.End
	return before, after
}

// unacked is a session's unsettled deliveries, by tag.
type unacked struct {
	paged.List[delivery]
	length int
}

// last is nil if there is none.
func (u *unacked) last() *delivery {
	if page := u.Page(u.Pages() - 1); len(page) > 0 {
		return &page[len(page)-1]
	}
	return nil
}

// find returns the place of the first delivery that ends above a tag, or else the end of the last page.
func (u *unacked) find(tag uint64) (number, index int) {
	number = u.Find(func(last *delivery) bool { return last.endTag() > tag })
	page := u.Page(number)
	return number, sort.Search(len(page), func(i int) bool { return page[i].endTag() > tag })
}

func (u *unacked) replace(number, from, to int, with ...delivery) {
	page := u.Page(number)
	if u.length += len(with) - (to - from); from == 0 && len(with) == 0 && to < len(page) {
		clear(page[:to])
		u.Put(number, page[to:]) // most acks come in order: do not move the rest
	} else {
		u.Put(number, slices.Replace(page, from, to, with...))
	}
}

// add takes a delivery whose tags are above all others.
func (u *unacked) add(d delivery) {
	if last := u.last(); last != nil && last.endTag() == d.tag && last.ids.End == d.ids.First && last.line == d.line && last.consumer == d.consumer && last.deadline == d.deadline {
		last.ids.End = d.ids.End
		return
	}
	number := u.Pages() - 1
	u.Put(number, append(u.Page(number), d))
	u.length++
}

// restore puts back a delivery that was taken.
func (u *unacked) restore(d delivery) {
	number, i := u.find(d.tag)
	u.replace(number, i, i, d)
}

// take removes a tag, or all up to it, and passes on what it removed. It reports whether the tag was there.
func (u *unacked) take(tag uint64, multiple bool, taken func(delivery)) bool {
	number, i := u.find(tag)
	page := u.Page(number)
	if i == len(page) || page[i].tag > tag {
		return false
	}
	upTo, after := page[i].cut(tag + 1)
	before, single := upTo.cut(tag)
	from := i
	if multiple {
		for ; number > 0; number-- {
			for _, d := range u.Page(0) {
				taken(d)
			}
			u.replace(0, 0, len(u.Page(0)))
		}
		for _, d := range page[:i] {
			taken(d)
		}
		from, before, single = 0, delivery{}, upTo
	}
	taken(single)
	if after.ids.Len() > 0 {
		page[i] = after
	} else {
		i++
	}
	if before.ids.Len() > 0 {
		u.replace(number, from, i, before)
	} else if from < i {
		u.replace(number, from, i)
	}
	return true
}

// takeRange removes the tags from first up to end that are there, and passes on what it removed.
func (u *unacked) takeRange(first, end uint64, taken func(delivery)) {
	for first < end {
		number, i := u.find(first)
		page := u.Page(number)
		if i == len(page) || page[i].tag >= end {
			return
		}
		upTo, after := page[i].cut(min(end, page[i].endTag()))
		before, within := upTo.cut(max(first, upTo.tag))
		switch first = within.endTag(); {
		case before.ids.Len() > 0 && after.ids.Len() > 0:
			u.replace(number, i, i+1, before, after)
		case before.ids.Len() > 0:
			page[i] = before
		case after.ids.Len() > 0:
			page[i] = after
		default:
			u.replace(number, i, i+1)
		}
		taken(within)
	}
}
