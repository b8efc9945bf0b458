package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

// glueCatalog reads Glue's entries of every format.
type glueCatalog struct {
	client *glue.Client
	id     *string
}

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*glue.Options)) (Page, error)
}

// eachPage gives each page of a Glue listing the time of one call.
func eachPage[Page any](ctx context.Context, l *Maintainer, pages paginator[Page], visit func(Page)) (err error) {
	for err == nil && pages.HasMorePages() {
		err = l.call(ctx, func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err == nil {
				visit(page)
			}
			return err
		})
	}
	return err
}

func isGlueAbsent(err error) bool {
	_, absent := errors.AsType[*types.EntityNotFoundException](err)
	return absent
}

func (g glueCatalog) residents(ctx context.Context, l *Maintainer) ([]*resident, error) {
	var databases []types.Database
	err := eachPage(ctx, l, glue.NewGetDatabasesPaginator(g.client, &glue.GetDatabasesInput{CatalogId: g.id}), func(page *glue.GetDatabasesOutput) {
		databases = append(databases, page.DatabaseList...)
	})
	if err != nil {
		return nil, unread("the rest of the catalog", err)
	}
	var residents []*resident
	for _, database := range databases {
		pages := glue.NewGetTablesPaginator(g.client, &glue.GetTablesInput{CatalogId: g.id, DatabaseName: database.Name})
		err := eachPage(ctx, l, pages, func(page *glue.GetTablesOutput) {
			for _, entry := range page.TableList {
				residents = append(residents, g.resident(l, aws.ToString(database.Name), entry))
			}
		})
		if err != nil && !isGlueAbsent(err) {
			return nil, unread("the database "+aws.ToString(database.Name), err)
		}
	}
	return residents, nil
}

func (g glueCatalog) resident(l *Maintainer, database string, entry types.Table) *resident {
	r := &resident{
		name: Name{database, aws.ToString(entry.Name)},
		// Trino keeps the table behind a materialized view under the second key.
		file:    cmp.Or(entry.Parameters["metadata_location"], entry.Parameters["storage_metadata_location"]),
		iceberg: strings.EqualFold(entry.Parameters["table_type"], "iceberg") && aws.ToString(entry.TableType) == "EXTERNAL_TABLE",
	}
	r.addStorage(entry.StorageDescriptor)
	// Athena's partition projection registers no partitions.
	r.addHiveLocation(entry.Parameters["storage.location.template"])
	if len(entry.PartitionKeys) > 0 && !r.iceberg && aws.ToString(entry.TableType) != "VIRTUAL_VIEW" {
		r.locate = func(ctx context.Context, r *resident) error { return g.locatePartitions(ctx, l, r) }
	}
	return r
}

// locatePartitions is needed since a Hive partition may lie anywhere.
func (g glueCatalog) locatePartitions(ctx context.Context, l *Maintainer, r *resident) error {
	input := &glue.GetPartitionsInput{CatalogId: g.id, DatabaseName: &r.name[0], TableName: &r.name[1], ExcludeColumnSchema: new(true)}
	err := eachPage(ctx, l, glue.NewGetPartitionsPaginator(g.client, input), func(page *glue.GetPartitionsOutput) {
		for _, partition := range page.Partitions {
			r.addStorage(partition.StorageDescriptor)
		}
	})
	if isGlueAbsent(err) {
		return errNoTable
	}
	return err
}

func (r *resident) addStorage(storage *types.StorageDescriptor) {
	if storage == nil {
		return
	}
	locations := append([]string{aws.ToString(storage.Location)}, storage.AdditionalLocations...)
	if storage.SerdeInfo != nil {
		// Spark's own tables, Delta's among them, have their true location here.
		locations = append(locations, storage.SerdeInfo.Parameters["path"])
	}
	if storage.SkewedInfo != nil {
		locations = slices.AppendSeq(locations, maps.Values(storage.SkewedInfo.SkewedColumnValueLocationMaps))
	}
	for _, location := range locations {
		r.addHiveLocation(location)
	}
}

// addHiveLocation takes a pattern for the folder above its first wildcard. Some writers escape a location and others do not.
func (r *resident) addHiveLocation(location string) {
	location = strings.TrimSpace(location)
	if wildcard := strings.IndexAny(location, "*{"); wildcard >= 0 {
		location = location[:strings.LastIndexByte(location[:wildcard], '/')+1]
	}
	r.addLocation(addressOf(location))
	if plain, err := url.PathUnescape(location); err == nil {
		r.addLocation(addressOf(plain))
	}
}
