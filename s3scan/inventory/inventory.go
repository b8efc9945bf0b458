// Package inventory reads S3 Inventory reports. It is apart from the lister so that only its callers compile Arrow.
package inventory

import (
	"context"
	"crypto/md5" //nolint:gosec // S3 Inventory's checksums are MD5.
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"scrubber/s3scan"
)

const (
	maxOpenDataFiles = 8
	pageSize         = 1000
)

// Inventory is an S3 Inventory report. It is hours or days old and may miss objects, so it can only nominate.
type Inventory struct {
	// Bucket is the bucket that it describes.
	Bucket string
	// Created is when S3 began to make it.
	Created time.Time

	source inventorySource
	files  []dataFile
	read   rowReader
}

// rowReader passes on the current objects of one data file.
type rowReader func(file *os.File, emit func(bucket string, o s3scan.Object) error) error

// Open reads and checks the manifest.json at a local path or an s3:// URL, or in the folder that one names.
// The inventory must describe the given bucket.
func Open(ctx context.Context, connection s3scan.Connection, location, bucket string, options ...func(*s3.Options)) (*Inventory, error) {
	source, err := openSource(ctx, connection, location, options)
	var inventory *Inventory
	if err == nil {
		inventory, err = readInventory(ctx, source, bucket)
	}
	if err != nil {
		return nil, fmt.Errorf("inventory %s: %w", location, err)
	}
	return inventory, nil
}

func readInventory(ctx context.Context, source inventorySource, bucket string) (*Inventory, error) {
	text, err := readSmall(source.manifest(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	checksum, err := readSmall(source.checksum(ctx))
	if err != nil {
		return nil, fmt.Errorf("read %s, which S3 writes beside the manifest once the inventory is complete: %w", checksumName, err)
	}
	m, err := parseManifest(text, checksum)
	if err != nil {
		return nil, err
	}
	if m.SourceBucket != bucket {
		return nil, fmt.Errorf("it describes bucket %q, not %q", m.SourceBucket, bucket)
	}
	created, err := m.Created.Int64()
	if err != nil {
		return nil, fmt.Errorf("creationTimestamp: %w", err)
	}
	inventory := &Inventory{Bucket: bucket, Created: time.UnixMilli(created).UTC(), source: source, files: m.Files}
	switch strings.ToUpper(m.Format) {
	case "CSV":
		inventory.read, err = newCSVReader(m.Schema)
	case "PARQUET":
		inventory.read = readParquet
	default:
		err = fmt.Errorf("the format %q is not supported: set the inventory's output format to CSV or Parquet", m.Format)
	}
	return inventory, err
}

func readSmall(body io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxManifestBytes+1))
	if len(text) > maxManifestBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxManifestBytes>>20)
	}
	return text, err
}

// List visits the inventory's current objects that lie in any of the ranges, or fails.
// Nothing is taken from a data file until its checksum is verified.
func (inv *Inventory) List(ctx context.Context, ranges []s3scan.Range, visit s3scan.Visit) error {
	wanted := s3scan.NewRangeSet(ranges)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxOpenDataFiles))
	var visiting sync.Mutex
	var stopped error
	deliver := func(page []s3scan.Object) error {
		visiting.Lock()
		defer visiting.Unlock()
		if stopped == nil && len(page) > 0 {
			stopped = visit(page)
		}
		return stopped
	}
	for _, file := range inv.files {
		group.Go(func() error {
			if err := inv.listFile(ctx, file, wanted, deliver); err != nil {
				return fmt.Errorf("inventory file %q: %w", file.Key, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (inv *Inventory) listFile(ctx context.Context, file dataFile, wanted s3scan.RangeSet, deliver s3scan.Visit) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	local, err := inv.source.data(ctx, file.Key)
	if err != nil {
		return err
	}
	defer local.Close()
	if err := verify(local, file.MD5); err != nil {
		return err
	}
	page, rows := make([]s3scan.Object, 0, pageSize), 0
	err = inv.read(local, func(bucket string, o s3scan.Object) error {
		if bucket != inv.Bucket {
			return fmt.Errorf("it lists an object of bucket %q, not %q", bucket, inv.Bucket)
		}
		if wanted.Contains(o.Key) {
			page = append(page, o)
		}
		if rows++; rows%pageSize != 0 {
			return nil
		}
		full := page
		page = page[:0]
		return errors.Join(deliver(full), context.Cause(ctx))
	})
	if err != nil {
		return err
	}
	return deliver(page)
}

// verify checks a file's MD5 and rewinds it.
func verify(file *os.File, want string) error {
	sum := md5.New() //nolint:gosec // It guards against damage, not forgery.
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if !strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), want) {
		return errors.New("it does not match the manifest's MD5checksum: it was edited, damaged or only partly copied")
	}
	_, err := file.Seek(0, io.SeekStart)
	return err
}

func missingField(name string) error {
	return fmt.Errorf("the field %s is missing: the inventory's configuration must include Size and Last modified", name)
}
