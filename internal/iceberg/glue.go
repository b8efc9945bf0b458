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

// pointerOnly makes a commit to Glue change nothing but the metadata location. iceberg-go builds the entry anew, which
// drops its description, owner and storage settings and copies every table property into it.
type pointerOnly struct {
	// last is the entry read last, which is the one that a commit builds on.
	last atomic.Pointer[types.Table]
}

func (p *pointerOnly) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("PointerOnly", p.handle), middleware.Before)
}

func (p *pointerOnly) handle(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	if update, ok := in.Parameters.(*glue.UpdateTableInput); ok {
		entry := p.last.Load()
		if entry == nil || aws.ToString(entry.VersionId) != aws.ToString(update.VersionId) {
			return middleware.InitializeOutput{}, middleware.Metadata{}, errors.New("the update of the Glue entry builds on a version that was not read")
		}
		parameters := maps.Clone(entry.Parameters)
		for _, key := range []string{"metadata_location", "previous_metadata_location"} {
			parameters[key] = update.TableInput.Parameters[key]
		}
		update.TableInput = &types.TableInput{
			Name: entry.Name, TableType: entry.TableType, Description: entry.Description, Owner: entry.Owner, Retention: entry.Retention,
			StorageDescriptor: entry.StorageDescriptor, PartitionKeys: entry.PartitionKeys, Parameters: parameters,
		}
	}
	out, metadata, err := next.HandleInitialize(ctx, in)
	if read, ok := out.Result.(*glue.GetTableOutput); ok && err == nil {
		p.last.Store(read.Table)
	}
	return out, metadata, err
}
