package suite

import (
	"bufio"
	"bytes"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// runWithInput runs pushsieve to its end, with messageCount messages on its standard input.
func (b *bench) runWithInput(j job, stream *workload.Stream, messageCount, status int, command process.Command) (process.Usage, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return process.Usage{}, err
	}
	defer writer.Close()
	// A deep pipe keeps the command from waiting for its input. Where that is refused the run is only slower.
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETPIPE_SZ, 1<<20)
	command.Stdin = reader
	p, err := b.start(pushsieve, j.String(), command)
	reader.Close()
	if err != nil {
		return process.Usage{}, err
	}
	go func() {
		defer writer.Close()
		out, cursor := bufio.NewWriterSize(writer, 64<<10), stream.Cursor()
		for number := range messageCount {
			for _, piece := range cursor.At(number) {
				_, _ = out.Write(piece) // a command that stops reading fails its check
			}
		}
		_ = out.Flush()
	}()
	return p.Wait(status)
}

// idLines notes the id on each line that is written to it, if the line has one and contains requiredText.
type idLines struct {
	requiredText string
	numbers      []int
	line         []byte
}

func (l *idLines) Write(text []byte) (int, error) {
	for piece := range bytes.Lines(text) {
		if l.line = append(l.line, piece...); piece[len(piece)-1] != '\n' {
			break
		}
		if number, _ := workload.FindID(l.line); number >= 0 && bytes.Contains(l.line, []byte(l.requiredText)) {
			l.numbers = append(l.numbers, number)
		}
		l.line = l.line[:0]
	}
	return len(text), nil
}
