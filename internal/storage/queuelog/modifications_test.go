package queuelog_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

func TestModificationsAreBoundedAndGoWithTheirMessages(t *testing.T) {
	var ms queuelog.Modifications
	headers := field.Table{}.With("x-note", field.String(strings.Repeat("x", 60_000)))
	next := message.ID(0)
	for ; ms.Fits(&message.Modification{IDs: message.One(next), Headers: headers}); next++ {
		ms.Apply(&queuelog.Entry{Kind: queuelog.Publish, Extension: &queuelog.Extension{Modification: &message.Modification{IDs: message.One(next), Headers: headers}}}, nil)
	}
	if most := queuelog.MaxModified / len(headers); ms.Len() > most || ms.Len() < most-1 || !bytes.Equal(ms.Of(0), headers) {
		t.Fatalf("%d messages have their headers, want about %d", ms.Len(), most)
	}
	for _, gone := range []message.Range{message.One(0), {End: 2 * next}} {
		settled := queuelog.Entry{Kind: queuelog.Settle}
		settled.Subjects.Add(gone)
		if ms.Apply(&settled, nil); ms.Of(0) != nil || ms.Len() != max(int(next)-gone.Len(), 0) || !ms.Fits(&message.Modification{IDs: message.One(next), Headers: headers}) {
			t.Fatalf("%d messages have their headers after %v were settled", ms.Len(), gone)
		}
	}
}
