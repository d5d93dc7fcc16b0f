package load

import (
	"bufio"
	"net"
	"net/http"
	"net/http/httptest"
	"net/rpc"
	"strconv"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// HandlerService is a Client that calls a handler in the measured process. A RemoteClient controls it by net/rpc.
type HandlerService struct {
	handler http.Handler
	client  *Client
}

// HandlerLoad is the argument of HandlerService.Prepare.
type HandlerLoad struct {
	Stream      *workload.Stream
	Concurrency int
}

// ServeHandler serves a HandlerService for handler, and on every other path, handler itself.
func ServeHandler(address string, handler http.Handler) error {
	if err := rpc.Register(&HandlerService{handler: handler}); err != nil {
		return err
	}
	rpc.HandleHTTP()
	http.Handle("/", handler)
	return http.ListenAndServe(address, nil)
}

// Prepare sets the requests that Saturate makes.
func (s *HandlerService) Prepare(load HandlerLoad, _ *struct{}) error {
	s.client = &Client{stream: load.Stream}
	for range load.Concurrency {
		s.client.conns = append(s.client.conns, &handlerConn{s.handler, bufio.NewReader(nil)})
	}
	return nil
}

// Saturate is Client.Saturate.
func (s *HandlerService) Saturate(limit Limit, run *Run) (err error) {
	*run, err = s.client.Saturate(limit)
	return err
}

type handlerConn struct {
	handler http.Handler
	text    *bufio.Reader
}

func (c *handlerConn) post(text net.Buffers) error {
	c.text.Reset(&text)
	request, err := http.ReadRequest(c.text)
	if err != nil {
		return err
	}
	request.RemoteAddr = "127.0.0.1:50000" // a server would set it
	response := httptest.NewRecorder()
	if c.handler.ServeHTTP(response, request); response.Code/100 != 2 {
		return newStatusError(strconv.Itoa(response.Code), response.Body.Bytes())
	}
	return nil
}

func (c *handlerConn) close() {}

// RemoteClient controls the HandlerService of another process.
type RemoteClient struct{ *rpc.Client }

// DialHandler connects to the process that called ServeHandler with address, and sends it the load.
func DialHandler(address string, load HandlerLoad) (RemoteClient, error) {
	client, err := rpc.DialHTTP("tcp", address)
	if err == nil {
		err = client.Call("HandlerService.Prepare", load, nil)
	}
	return RemoteClient{client}, err
}

// Saturate is Client.Saturate.
func (c RemoteClient) Saturate(limit Limit) (run Run, err error) {
	err = c.Call("HandlerService.Saturate", limit, &run)
	return run, err
}
