package frame

import (
	"fmt"
	"runtime"
)

// maxWorkers bounds memory: each worker holds a batch or two.
const maxWorkers = 4

// Pipeline does work in parallel and hands the results to Consume in order, on the caller's goroutine.
// After an error it may simply be dropped.
type Pipeline[T any] struct {
	Consume func(T) error
	pending []chan outcome[T]
}

type outcome[T any] struct {
	value T
	err   error
}

// Go starts work as soon as a worker is free.
func (p *Pipeline[T]) Go(work func() (T, error)) error {
	if err := p.drain(min(runtime.GOMAXPROCS(0), maxWorkers) - 1); err != nil {
		return err
	}
	p.pending = append(p.pending, start(work))
	return nil
}

func start[T any](work func() (T, error)) chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		var result outcome[T]
		defer func() { done <- result }()
		defer recoverInto(&result.err)
		result.value, result.err = work()
	}()
	return done
}

// Wait consumes all results.
func (p *Pipeline[T]) Wait() error { return p.drain(0) }

func (p *Pipeline[T]) drain(downTo int) error {
	for len(p.pending) > downTo {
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

// recoverInto is deferred around Arrow, which panics on some damaged files.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("damaged or unsupported data: %v", cause)
	}
}
