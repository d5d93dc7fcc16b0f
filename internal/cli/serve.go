package cli

import (
	"errors"
	"net"
	"os/signal"
	"syscall"

	"github.com/pushsieve/pushsieve/internal/heap"
	"github.com/pushsieve/pushsieve/internal/server"
	"github.com/pushsieve/pushsieve/internal/telemetry"
	"github.com/pushsieve/pushsieve/router"
)

type serveCmd struct {
	router.Config `embed:""`
}

func (*serveCmd) Help() string {
	return `Examples:

  pushsieve serve --rules rules.yaml
  pushsieve serve --filter 'attributes.site = "pune"' --to http://localhost:9000 --audit file:missed.jsonl
  pushsieve serve --sql "data.total > 900" --to - --console`
}

func (c *serveCmd) Run(streams Streams) error {
	heap.SetServerGCPercent()
	signal.Ignore(syscall.SIGPIPE) // a write to a closed standard output or error fails, and does not end the process
	ctx, stop := newSignalContext()
	defer stop()
	c.Listen, c.Stdout, c.Stderr = c.Address(), streams.Out, streams.Err
	handler, err := router.New(ctx, c.Config)
	if err != nil && !telemetry.IsTerminal(streams.Err) {
		return errors.New(err.Error()) // a log gets no source lines, which may hold a secret
	} else if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	return server.Run(ctx, listener, handler)
}
