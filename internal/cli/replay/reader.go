package replay

import (
	"bytes"
	"context"
	"slices"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/delivery/parked"
)

// Item is one record of a source. One from a file is valid until the next is read, unless it is cloned.
type Item struct {
	parked.Record
	// Location is the file and line. It is empty for a subscription.
	Location string

	onFinish func(shouldAck bool) // nil for a file
}

// finish must be called once for each item that a source passes to its handler.
func (item *Item) finish(shouldAck bool) {
	if item.onFinish != nil {
		item.onFinish(shouldAck)
	}
}

// clone returns an item that shares no buffer with a file's reader.
func (item *Item) clone() *Item {
	if item.onFinish != nil {
		return item
	}
	cloned := *item
	m := item.Message.Clone()
	m.Body, m.Data, m.Original = bytes.Clone(m.Body), bytes.Clone(m.Data), bytes.Clone(m.Original)
	m.Base64, m.Validated, m.Wrapper = nil, nil, slices.Clone(m.Wrapper)
	cloned.Message = m
	return &cloned
}

// formatFailure identifies the item by the original message's id, which is the one in the server's logs.
func (item *Item) formatFailure(text string) string {
	id := terminal.QuoteControlCharacters(item.Message.ID)
	switch {
	case item.Location != "" && id != "":
		return item.Location + ": " + text + " (id " + id + ")"
	case item.Location != "":
		return item.Location + ": " + text
	case id != "":
		return "message " + id + ": " + text
	}
	return "a message with no id: " + text
}

// Source passes its items to handle, one at a time, until handle returns false or ctx ends.
type Source interface {
	// Read returns the reason why it would have stopped had nothing interrupted it.
	Read(ctx context.Context, handle func(*Item) bool) (StopReason, error)
}

// StopReason says why reading stopped.
type StopReason string

// The stop reasons. A subscription cannot report that it is empty, so it never stops with StopEndOfFile.
const (
	StopEndOfFile   StopReason = "end_of_file"
	StopIdle        StopReason = "idle"
	StopLimit       StopReason = "limit"
	StopInterrupted StopReason = "interrupted"
	StopError       StopReason = "error"
)

// Reader reads the selected records of a source.
type Reader struct {
	Source   Source
	Selector Selector
	// OnRead, if not nil, is called for each record, selected or not.
	OnRead func()
}

// ReadSummary is the part of a report that inspect and replay share.
type ReadSummary struct {
	Read     int `json:"read"`
	Selected int `json:"selected"`
	// NoTime counts the records that Selector.Since excluded because they have no time of parking.
	NoTime  int        `json:"no_time,omitempty"`
	Stopped StopReason `json:"stopped"`
}

// read passes each item that the selector matches to handle, which may still report it as not selected.
func (r *Reader) read(ctx context.Context, handle func(*Item) (isSelected bool)) (summary ReadSummary, err error) {
	isAtLimit := false
	summary.Stopped, err = r.Source.Read(ctx, func(item *Item) bool {
		summary.Read++
		isMatch, lacksTime := r.Selector.match(&item.Record)
		if lacksTime {
			summary.NoTime++
		}
		if !isMatch {
			item.finish(false)
		} else if handle(item) {
			summary.Selected++
		}
		if r.OnRead != nil {
			r.OnRead()
		}
		isAtLimit = r.Selector.Limit > 0 && summary.Selected == r.Selector.Limit
		return !isAtLimit && ctx.Err() == nil
	})
	switch {
	case ctx.Err() != nil:
		summary.Stopped = StopInterrupted
	case err != nil:
		summary.Stopped = StopError
	case isAtLimit:
		summary.Stopped = StopLimit
	}
	return summary, err
}
