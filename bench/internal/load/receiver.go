package load

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/http/httptest"
	"strconv"
	"sync"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// Expect is what a Receiver asks of deliveries, besides their ids.
type Expect struct {
	Targets int    // how many get each match; 0 means 1
	MinBody int    // in bytes
	Proof   string // text that shows that the job's feature was applied
	// ResponseBody, if set, is sent with 200 in place of 204.
	ResponseBody string
}

// Receiver serves as a job's targets. It responds with 204 and records which message reached which target.
type Receiver struct {
	listener  net.Listener
	expect    Expect
	tlsServer *httptest.Server // nil unless ServeTLS was called
	baseURL   string

	mu    sync.Mutex
	got   [][]int // by target
	fault error
}

// NewReceiver starts a receiver on loopback.
func NewReceiver(expect Expect) (*Receiver, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Receiver{listener: listener, baseURL: "http://" + listener.Addr().String(), expect: expect, got: make([][]int, max(expect.Targets, 1))}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(conn)
		}
	}()
	return r, nil
}

// Address is the receiver's host and port. Its root path is the first target.
func (r *Receiver) Address() string { return r.listener.Addr().String() }

// URLs returns the URL of each target.
func (r *Receiver) URLs() []string {
	urls := make([]string, len(r.got))
	for i := range urls {
		urls[i] = fmt.Sprintf("%s/%d", r.baseURL, i)
	}
	return urls
}

// Close stops listening. Open connections end with their clients.
func (r *Receiver) Close() {
	_ = r.listener.Close()
	if r.tlsServer != nil {
		r.tlsServer.Close()
	}
}

func (r *Receiver) serve(conn net.Conn) {
	defer conn.Close()
	request, requiredText, accepted := newMessageReader(conn), []byte(r.expect.Proof), []byte("HTTP/1.1 204 No Content\r\n\r\n")
	if body := r.expect.ResponseBody; body != "" {
		accepted = fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
	for request.read() == nil { // a request that cannot be read shows as a missing id
		r.recordDelivery(request, requiredText)
		if _, err := conn.Write(accepted); err != nil {
			return
		}
	}
}

func (r *Receiver) recordDelivery(request *messageReader, requiredText []byte) {
	target := 0
	if path := request.secondWord(); len(path) > 1 {
		segment, _, _ := bytes.Cut(path[1:], []byte("/"))
		target, _ = strconv.Atoi(string(segment))
	}
	number, _ := workload.FindID(request.head)
	if number < 0 {
		number, _ = workload.FindID(request.body)
	}
	var problem string
	switch {
	case number < 0:
		problem = "has no id"
	case target < 0 || target >= len(r.got):
		problem = "is for no target"
	case len(request.body) < r.expect.MinBody:
		problem = "is too short to hold the payload"
	case !bytes.Contains(request.head, requiredText) && !bytes.Contains(request.body, requiredText):
		problem = "lacks " + r.expect.Proof
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if problem != "" {
		r.fault = cmp.Or(r.fault, fmt.Errorf("a delivery %s:\n%s%.300s", problem, request.head, request.body))
		return
	}
	r.got[target] = append(r.got[target], number)
}

// Check returns an error unless, since the last call, each target got exactly the expected messages from first up to end.
func (r *Receiver) Check(first, end int, isExpected func(number int) bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for target, got := range r.got {
		if err := workload.Check(got, first, end, isExpected); err != nil {
			r.fault = cmp.Or(r.fault, fmt.Errorf("at target %d, %w", target, err))
		}
		r.got[target] = got[:0]
	}
	return r.fault
}
