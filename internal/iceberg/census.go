package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// tablesAtOnce is gentle on a catalog's rate limit, and on memory.
const tablesAtOnce = 16

// census says where every table of the catalog keeps its files. A listing cannot show that a table
// writes its data into another's location, or that one table is registered under two names.
type census struct {
	tables []*resident
	// unseen are the namespaces and tables that these credentials cannot read.
	unseen []string
}

type resident struct {
	name Name
	id   uuid.UUID
	// folders holds the location, and then the folders that it writes to.
	folders   []address
	mayBorrow bool
	// borrowed is nil until its manifests are read.
	borrowed map[xxh3.Uint128]bool
}

func (l *Maintainer) takeCensus(ctx context.Context) (*census, error) {
	if l.census != nil {
		return l.census, nil
	}
	c := &census{}
	names, err := l.allTables(ctx, c)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, name := range names {
		group.Go(func() error {
			v, err := l.ask(ctx, name)
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				return c.excuse(name.String(), err)
			}
			location := addressOf(v.Location())
			folders := append([]address{location, location + "/data"}, v.writeFolders()...)
			c.tables = append(c.tables, &resident{name: name, id: v.TableUUID(), folders: folders, mayBorrow: v.mayBorrow()})
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(c.tables, func(a, b *resident) int { return slices.Compare(a.name, b.name) })
	slices.Sort(c.unseen)
	l.census = c
	return c, nil
}

func (l *Maintainer) allTables(ctx context.Context, c *census) ([]Name, error) {
	var names []Name
	seen := map[string]bool{}
	for queue := []Name{nil}; len(queue) > 0; queue = queue[1:] {
		namespace := queue[0]
		pattern := append(slices.Clip(namespace), "*").String()
		if namespace != nil {
			tables, err := l.tablesIn(ctx, namespace)
			if err := c.excuse(pattern, err); err != nil {
				return nil, err
			}
			names = append(names, tables...)
		}
		if namespace != nil && l.catalog.CatalogType() == catalog.Glue {
			continue
		}
		err := l.call(ctx, func(ctx context.Context) error {
			children, err := l.catalog.ListNamespaces(ctx, namespace)
			for _, child := range children {
				if key := fmt.Sprintf("%q", child); !seen[key] {
					seen[key], queue = true, append(queue, child)
				}
			}
			return err
		})
		if err := c.excuse(pattern, err); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// excuse lets through an error that a retry might not meet, since the guard must not lapse by chance.
func (c *census) excuse(what string, err error) error {
	switch {
	case err == nil, errors.Is(err, errNoTable), errors.Is(err, catalog.ErrNoSuchNamespace):
	case isLasting(err):
		c.unseen = append(c.unseen, what)
	default:
		return fmt.Errorf("check that %s shares no files with it: %w", what, err)
	}
	return nil
}

func isLasting(err error) bool {
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "AccessDeniedException" {
		return true
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return reply.HTTPStatusCode() == http.StatusForbidden || reply.HTTPStatusCode() == http.StatusNotFound
	}
	lasting := []error{
		rest.ErrForbidden, rest.ErrBadRequest, rest.ErrEndpointNotSupported, iceberg.ErrNotImplemented, iceio.ErrIOSchemeNotFound, fs.ErrPermission,
	}
	return isRefusal(err) || slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(err, target) })
}
