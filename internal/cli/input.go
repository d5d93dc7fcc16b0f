package cli

import (
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/pushsieve/pushsieve/internal/cli/messagefile"
	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/rules"
)

// input streams the messages of files, with parked records decoded.
type input struct {
	streams Streams
	topic   string // for messages that name none
	// errorCount counts the files and values that could not be read. Each was reported on standard error.
	errorCount int
	// ruleSet, if not nil, enables one note for the first message whose topic skips its schemas.
	ruleSet *rules.RuleSet
}

// inputMessage is one message. It is valid until the next.
type inputMessage struct {
	parked.Record
	file string
	line int
	raw  []byte
}

func (item *inputMessage) formatLocation() string { return fmt.Sprintf("%s:%d", item.file, item.line) }

// formatLabel returns the message's file, line and id.
func (item *inputMessage) formatLabel() string {
	if item.Message.ID == "" {
		return item.formatLocation()
	}
	return item.formatLocation() + " (id " + terminal.QuoteControlCharacters(item.Message.ID) + ")"
}

// readMessages reads standard input if there are no files, and for "-".
func (in *input) readMessages(files []string) iter.Seq[*inputMessage] {
	if len(files) == 0 {
		files = []string{"-"}
	}
	return func(yield func(*inputMessage) bool) {
		for _, name := range files {
			if !in.readFile(name, yield) {
				return
			}
		}
	}
}

// openInput opens a file, or returns stdin for "-". name is for diagnostics.
func openInput(path string, stdin io.Reader) (name string, _ io.ReadCloser, _ error) {
	if path == "-" {
		return "(standard input)", io.NopCloser(stdin), nil
	}
	file, err := os.Open(path)
	return path, file, err
}

// readFile returns false if yield did.
func (in *input) readFile(path string, yield func(*inputMessage) bool) bool {
	name, reader, err := openInput(path, in.streams.In)
	if err != nil {
		in.report(err)
		return true
	}
	defer reader.Close()
	item := inputMessage{file: name}
	for entry, err := range messagefile.Read(name, reader) {
		if err != nil {
			in.report(err)
			continue
		}
		item.line, item.raw = entry.Line, entry.Raw
		if item.Record, err = parked.Decode(entry.Message); err != nil {
			in.report(fmt.Errorf("%s: %w", item.formatLocation(), err))
			continue
		}
		item.SupplyTopic(in.topic)
		if in.ruleSet != nil && in.ruleSet.SkipsSchemas(item.Message.Topic) {
			fmt.Fprintf(in.streams.Err, "%s: note: schemas name topics, and none is this message's; --topic gives it one\n", item.formatLocation())
			in.ruleSet = nil
		}
		if !yield(&item) {
			return false
		}
	}
	return true
}

func (in *input) report(err error) {
	in.errorCount++
	fmt.Fprintln(in.streams.Err, err)
}
