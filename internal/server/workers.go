package server

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"
)

// maxIdleDuration bounds how long the stacks of a burst are kept.
const maxIdleDuration = time.Second

// workerPool runs tasks on goroutines that outlive them. The HTTP/2 server and the Pub/Sub client start a goroutine
// for each message, and growing its stack would cost more than evaluating the rules. It does not limit concurrency.
type workerPool struct {
	mu              sync.Mutex
	idle            []*worker // the most recently used is last
	isExpiryPending bool
}

type worker struct {
	tasks chan func()
	// panics receives one value for each task: nil, or its panic and stack.
	panics chan error
}

// run returns when task has returned. If task panics, so does run.
func (p *workerPool) run(task func()) {
	w := p.acquire()
	w.tasks <- task
	err := <-w.panics
	p.release(w)
	if err != nil {
		panic(err)
	}
}

// wrapHandler runs HTTP/2 requests on the pool. An HTTP/1 connection already keeps one goroutine for all its requests.
func (p *workerPool) wrapHandler(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor < 2 {
			handler.ServeHTTP(w, r)
			return
		}
		p.run(func() { handler.ServeHTTP(w, r) })
	})
}

func (p *workerPool) acquire() (w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		w, p.idle = p.idle[last], p.idle[:last]
		return w
	}
	w = &worker{tasks: make(chan func(), 1), panics: make(chan error, 1)}
	go func() {
		for task := range w.tasks {
			w.panics <- catchPanic(task)
		}
	}()
	return w
}

func (p *workerPool) release(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	if !p.isExpiryPending {
		p.isExpiryPending = true
		time.AfterFunc(maxIdleDuration, p.endIdleWorkers)
	}
}

func (p *workerPool) endIdleWorkers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		close(w.tasks)
	}
	p.idle, p.isExpiryPending = nil, false
}

func catchPanic(task func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%v\n%s", value, debug.Stack())
		}
	}()
	task()
	return nil
}
