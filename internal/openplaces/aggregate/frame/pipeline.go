package frame

import (
	"fmt"
	"runtime"
)

// maxWorkers limits the memory of a Pipeline, because each worker holds one or two batches.
const maxWorkers = 4

// Pipeline runs tasks in parallel, and passes their results to Consume in the order in which the tasks were started.
// Consume runs on the goroutine that calls Go and Wait. After an error, a Pipeline needs no cleanup.
type Pipeline[T any] struct {
	Consume func(T) error
	pending []chan taskResult[T]
}

type taskResult[T any] struct {
	value T
	err   error
}

// Go waits for a free worker and starts a task. An error that it returns comes from an earlier task or from Consume.
func (p *Pipeline[T]) Go(task func() (T, error)) error {
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	if err := p.consumeUntil(workers - 1); err != nil {
		return err
	}
	p.pending = append(p.pending, startTask(task))
	return nil
}

// Wait consumes the results of all remaining tasks.
func (p *Pipeline[T]) Wait() error { return p.consumeUntil(0) }

// consumeUntil consumes results until at most maxPending tasks are pending.
func (p *Pipeline[T]) consumeUntil(maxPending int) error {
	for len(p.pending) > maxPending {
		result := <-p.pending[0]
		p.pending = p.pending[1:]
		if result.err != nil {
			return result.err
		}
		if err := p.Consume(result.value); err != nil {
			return err
		}
	}
	return nil
}

// startTask runs a task on a new goroutine. The goroutine exits even if nobody receives the result.
func startTask[T any](task func() (T, error)) chan taskResult[T] {
	done := make(chan taskResult[T], 1)
	go func() {
		var result taskResult[T]
		defer func() { done <- result }()
		defer recoverInto(&result.err)
		result.value, result.err = task()
	}()
	return done
}

// recoverInto turns a panic into an error. Defer it around calls into Arrow, which panics on some damaged files.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("damaged or unsupported data: %v", cause)
	}
}
