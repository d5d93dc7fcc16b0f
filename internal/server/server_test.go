package server_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pushsieve/pushsieve/internal/server"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/router"
)

func TestHeadersAreLimitedByTheirSizeAlone(t *testing.T) {
	var forwarded testkit.Output
	handler, err := router.New(t.Context(), router.Config{SQL: "[ce-x999] = 'last'", To: []string{"-"}, Stdout: &forwarded, Stderr: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- server.Run(ctx, listener, handler) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()

	event, _ := http.NewRequest(http.MethodPost, "http://"+listener.Addr().String(), strings.NewReader("{}"))
	event.Header = http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/shop"}, "Ce-Type": {"order"}}
	for i := range 1000 {
		event.Header.Set(fmt.Sprint("ce-x", i), "last")
	}
	response, err := http.DefaultClient.Do(event)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent || !strings.Contains(forwarded.String(), "ce-x999") {
		t.Errorf("an event with 1,000 extensions got %s, and %.80q was forwarded", response.Status, forwarded.String())
	}
}
