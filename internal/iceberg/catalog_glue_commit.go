package iceberg

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go/middleware"
)

// glueEntryPreserver is SDK middleware that makes a commit to Glue change only the entry's metadata location.
// iceberg-go builds the entry from scratch, which drops its description, owner and storage settings,
// and copies every table property into it.
type glueEntryPreserver struct {
	// lastRead is the result of the latest GetTable request, which is the entry that a commit is based on.
	lastRead atomic.Pointer[types.Table]
}

func (p *glueEntryPreserver) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("PreserveGlueEntry", p.handle), middleware.Before)
}

func (p *glueEntryPreserver) handle(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	if update, ok := in.Parameters.(*glue.UpdateTableInput); ok {
		if err := p.rewriteUpdate(update); err != nil {
			return middleware.InitializeOutput{}, middleware.Metadata{}, err
		}
	}
	out, metadata, err := next.HandleInitialize(ctx, in)
	if read, ok := out.Result.(*glue.GetTableOutput); ok && err == nil {
		p.lastRead.Store(read.Table)
	}
	return out, metadata, err
}

// rewriteUpdate replaces the entry in update by the entry that was read, with only the metadata locations changed.
func (p *glueEntryPreserver) rewriteUpdate(update *glue.UpdateTableInput) error {
	entry := p.lastRead.Load()
	if entry == nil || aws.ToString(entry.VersionId) != aws.ToString(update.VersionId) {
		return errors.New("the update of the Glue entry is based on a version that was not read")
	}
	parameters := maps.Clone(entry.Parameters)
	for _, key := range []string{"metadata_location", "previous_metadata_location"} {
		parameters[key] = update.TableInput.Parameters[key]
	}
	update.TableInput = &types.TableInput{
		Name:              entry.Name,
		TableType:         entry.TableType,
		Description:       entry.Description,
		Owner:             entry.Owner,
		Retention:         entry.Retention,
		StorageDescriptor: entry.StorageDescriptor,
		PartitionKeys:     entry.PartitionKeys,
		Parameters:        parameters,
	}
	return nil
}
