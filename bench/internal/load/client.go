// Package load sends a stream of messages to a proxy and receives what it forwards, all on loopback.
package load

import (
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// Limit ends a run after Messages if that is set, and else after Duration. Either is rounded up to the stream's RunMultiple.
type Limit struct {
	Duration time.Duration
	Messages int
}

// Run is what was sent: the messages from First up to End, all of them acknowledged.
type Run struct {
	First, End  int
	Elapsed     time.Duration
	FirstAnswer time.Time
	// Latencies is in no order, and set only by a paced run.
	Latencies []time.Duration
}

// Count is how many messages were sent.
func (r Run) Count() int { return r.End - r.First }

// Client holds connections open from run to run, and never sends an id twice. It does one run at a time.
type Client struct {
	stream *workload.Stream
	conns  []conn
	next   int
}

// Dial opens connections to address. With h2c they are concurrent streams of one connection.
func Dial(address string, stream *workload.Stream, connections int, h2c bool) (*Client, error) {
	c, dial := &Client{stream: stream}, dialHTTP1
	if h2c {
		dial = h2cDialer()
	}
	for range connections {
		conn, err := dial(address)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.conns = append(c.conns, conn)
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		conn.close()
	}
}

// Saturate keeps a request in flight on every connection.
func (c *Client) Saturate(limit Limit) (Run, error) { return c.run(limit, nil) }

// Pace sends perSecond requests a second. Each latency counts from when its request
// was due, so a stall is charged to every request that it held up.
func (c *Client) Pace(limit Limit, perSecond float64) (Run, error) {
	m, err := startTicker(time.Duration(float64(time.Second) / perSecond))
	if err != nil {
		return Run{}, err
	}
	defer m.stop()
	return c.run(limit, m.due)
}

func (c *Client) run(limit Limit, schedule <-chan time.Time) (Run, error) {
	var mu sync.Mutex // guards run and c.next
	run, start := Run{First: c.next}, time.Now()
	claim := func() (first int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if sent := c.next - run.First; sent > 0 && sent%c.stream.RunMultiple == 0 && limit.IsReached(sent, start) {
			return 0, false
		}
		first, c.next = c.next, c.next+c.stream.PerRequest
		return first, true
	}
	responded := func(due time.Time) {
		mu.Lock()
		defer mu.Unlock()
		if run.FirstAnswer.IsZero() {
			run.FirstAnswer = time.Now()
		}
		if schedule != nil {
			run.Latencies = append(run.Latencies, time.Since(due))
		}
	}

	var senders errgroup.Group
	for _, conn := range c.conns {
		senders.Go(func() error {
			cursor := c.stream.Cursor()
			for first, ok := claim(); ok; first, ok = claim() {
				var due time.Time
				if schedule != nil {
					due = <-schedule
				}
				if err := conn.post(cursor.At(first)); err != nil {
					return err
				}
				responded(due)
			}
			return nil
		})
	}
	err := senders.Wait()
	run.End, run.Elapsed = c.next, time.Since(start)
	return run, err
}

// IsReached reports whether a run that began at start and has sent so many messages should end.
func (l Limit) IsReached(sent int, start time.Time) bool {
	if l.Messages > 0 {
		return sent >= l.Messages
	}
	return time.Since(start) >= l.Duration
}
