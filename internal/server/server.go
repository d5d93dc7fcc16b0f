// Package server runs a router on a listener and on its pull subscriptions, with the timeouts and the drain that Cloud Run calls for.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/pushsieve/pushsieve/internal/socket"
	"github.com/pushsieve/pushsieve/router"
)

// An HTTP/2 request that waits for buffer capacity leaves its flow-control window unread. The connection
// window is the sum of the stream windows, so that waiting streams cannot block admitted ones.
const (
	maxStreams        = 250
	streamWindowBytes = 128 << 10
)

const maxHeaderBytes = 256 << 10 // unwrapped push can bring 128 KB of attributes

// Run serves HTTP/1 and h2c and pulls until ctx ends, and then lets the messages in flight finish.
func Run(ctx context.Context, listener net.Listener, handler *router.Router) error {
	defer handler.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	subscribers, err := startSubscribers(ctx, handler)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer subscribers.close()

	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler:             new(workerPool).wrapHandler(handler),
		Protocols:           &protocols,
		ReadTimeout:         handler.Deadline(),
		WriteTimeout:        handler.Deadline() + 5*time.Second,
		IdleTimeout:         11 * time.Minute, // longer than Google's front end keeps an idle connection, so that the front end closes first
		MaxHeaderBytes:      maxHeaderBytes,
		MaxHeaderValueCount: maxHeaderBytes, // a binary event has a header for each attribute, so size is the only limit
		ErrorLog:            slog.NewLogLogger(handler.Logger().Handler(), slog.LevelWarn),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindowBytes,
			MaxReceiveBufferPerConnection: maxStreams * streamWindowBytes,
		},
	}
	handler.Logger().Info("listening", "address", listener.Addr().String())
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(socket.Listener(listener)) }()

	defer server.Close()
	select {
	case err = <-serveErr:
	case err = <-subscribers.startupErr:
	case <-ctx.Done():
	}
	stop()
	graceCtx, cancel := handler.BeginShutdown()
	defer cancel()
	if server.Shutdown(graceCtx) != nil {
		handler.Logger().Warn("shutdown grace period expired with requests in flight; their senders will retry")
	}
	if !subscribers.waitUntilDrained(graceCtx) {
		handler.Logger().Warn("shutdown grace period expired with acks not sent; Pub/Sub will redeliver those messages")
	}
	return err
}
