package s3scan

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// concurrency is the most requests that one Lister has under way. At about eight full pages a second
// each, it stays well below the 5,500 reads a second that S3 allows a prefix.
const concurrency = 256

// maxEmptyPages ends a listing that never yields a key.
const maxEmptyPages = 10_000

// Lister lists one bucket. It is safe for concurrent use, and all calls share one limit of requests.
type Lister struct {
	bucket  string
	send    func(context.Context, request) (reply, error)
	slots   chan struct{}
	onMinIO atomic.Bool
}

// New returns a lister for bucket.
func New(client *s3.Client, bucket string) *Lister {
	return &Lister{
		bucket: bucket,
		send:   func(ctx context.Context, r request) (reply, error) { return send(ctx, client, bucket, r) },
		slots:  make(chan struct{}, concurrency),
	}
}

// outcome is what became of the request for a stretch.
type outcome struct {
	stretch *stretch
	reply   reply
	err     error
}

// List visits every key that lies in any of the ranges exactly once, or fails.
// A range of at most 1,000 keys costs one request. Visit runs on the caller's goroutine.
func (l *Lister) List(ctx context.Context, ranges []Range, visit Visit) error {
	if strings.HasSuffix(l.bucket, "--x-s3") {
		return fmt.Errorf("%q is a directory bucket, which lists keys in no order: only general purpose buckets can be scanned", l.bucket)
	}
	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	plan := newPlan(disjoint(ranges))
	outcomes := make(chan outcome)
	for underWay := 0; plan.open > 0; underWay-- {
		for ; underWay < concurrency && len(plan.ready) > 0; underWay++ {
			s, r := plan.next()
			requests.Go(func() {
				answer, err := l.fetch(ctx, r)
				select {
				case outcomes <- outcome{s, answer, err}:
				case <-ctx.Done():
				}
			})
		}
		var o outcome
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case o = <-outcomes:
		}
		if o.err != nil {
			return o.err
		}
		if page := plan.absorb(o.stretch, o.reply, concurrency-len(l.slots)); len(page) > 0 {
			if err := visit(page); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch returns at least one key unless the listing has ended.
func (l *Lister) fetch(ctx context.Context, r request) (reply, error) {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return reply{}, context.Cause(ctx)
	}
	if !l.onMinIO.Load() {
		answer, err := l.fetchPage(ctx, r)
		if err != nil || !answer.fromMinIO {
			return answer, err
		}
		l.onMinIO.Store(true)
		if _, nested := r.folderAfter(); !nested {
			answer.token = ""
			return answer, nil
		}
	}
	return l.fetchByFolder(ctx, r)
}

// fetchPage follows empty pages, which S3 sends while it skips delete markers.
func (l *Lister) fetchPage(ctx context.Context, r request) (reply, error) {
	for range maxEmptyPages {
		answer, err := l.send(ctx, r)
		if err != nil {
			return reply{}, err
		}
		if err := r.check(answer); err != nil {
			return reply{}, fmt.Errorf("bucket %q: %w", l.bucket, err)
		}
		if len(answer.objects) > 0 || !answer.truncated {
			return answer, nil
		}
		if answer.token == r.token {
			break
		}
		r.token = answer.token
	}
	return reply{}, fmt.Errorf("bucket %q: the listing of %q does not advance: the store keeps sending empty pages", l.bucket, r.prefix)
}
