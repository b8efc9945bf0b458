package job

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"scrubber/internal/config"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// RowsRequest is a group-by as the command line puts it.
type RowsRequest struct {
	Input, Output string
	By, List      []string
	SortBy        string
	// Functions are each FUNCTION or COLUMN=FUNCTION.
	Functions []string
}

// AggregateRows groups the rows of one file.
func AggregateRows(ctx context.Context, request Request, asked RowsRequest) (result aggregate.RowsResult, err error) {
	s := newSession(request)
	rows := aggregate.Rows{
		By: config.Trimmed(asked.By), List: config.Trimmed(asked.List), SortBy: asked.SortBy, Functions: map[string]group.Function{}, AutoPurge: s.Config.AutoPurge,
	}
	if len(rows.By) == 0 {
		return result, usage.Errorf("give --by, the column to group by")
	}
	for _, text := range asked.Functions {
		cut := strings.LastIndexByte(text, '=')
		function, err := group.ParseFunction(text[cut+1:])
		if err != nil {
			return result, usage.Errorf("--function: %w", err)
		}
		if cut < 0 {
			rows.Function = function
		} else {
			rows.Functions[strings.TrimSpace(text[:cut])] = function
		}
	}
	if rows.Registry, err = readRegistry(s.Config.Recipes); err != nil {
		return result, usage.Wrap(err)
	}
	if rows.Input, err = s.existingTable(ctx, asked.Input); err != nil {
		return result, err
	}
	if rows.Output, err = s.lookAtTable(ctx, asked.Output); err != nil {
		return result, err
	}
	overwrite, err := rows.Run(ctx, &result)
	if overwrite == nil {
		return result, err
	}
	if err := s.loadPolicy(); err != nil {
		return result, err
	}
	s.purge(ctx, []purge.Task{*overwrite})
	switch plan := overwrite.Plan; {
	case plan.Failure != "":
		return result, errors.New(plan.Failure)
	case plan.Interrupted:
		return result, context.Cause(ctx)
	case len(plan.Refusals) > 0:
		result.Refusal = plan.Refusals[0]
	case len(plan.Journals) == 0:
		result.Refusal = plan.Findings[0].BlockedBy
	default:
		result.Journal = plan.Root + "/" + plan.Journals[0]
	}
	return result, nil
}

// readRegistry needs no data root. The tree is optional: it supplies the sources that column names may end in.
func readRegistry(r config.Recipes) (_ *recipe.Registry, err error) {
	var tree *recipe.Tree
	if r.Recipes != "" {
		if tree, err = recipe.Load(r.Recipes); err != nil {
			return nil, err
		}
		if r.Registry == "" {
			if r.Registry, err = recipe.FindRegistry(r.Recipes); err != nil {
				return nil, err
			}
		}
	}
	if r.Registry == "" {
		return nil, usage.Errorf("give --registry, the attribute registry's CSV file, or --recipes of a checkout that has one")
	}
	return recipe.LoadRegistry(r.Registry, tree)
}

// InspectFile reads the footers of one table.
func InspectFile(ctx context.Context, request Request, location string) (aggregate.Inspection, error) {
	files, err := newSession(request).existingTable(ctx, location)
	if err != nil {
		return aggregate.Inspection{}, err
	}
	return aggregate.Inspect(ctx, files)
}

func (s *Session) existingTable(ctx context.Context, location string) (table.Files, error) {
	files, err := s.lookAtTable(ctx, location)
	if err == nil && !files.Exists() {
		err = usage.Errorf("there is no file %s", location)
	}
	return files, err
}

// lookAtTable takes s3://BUCKET/KEY or a path.
func (s *Session) lookAtTable(ctx context.Context, location string) (table.Files, error) {
	remote := strings.Contains(location, "://")
	// A store follows no link, but one that the user names is meant.
	if resolved, err := filepath.EvalSymlinks(location); err == nil && !remote {
		location = resolved
	}
	folder, name := path.Split(location)
	if info, err := os.Stat(location); name == "" || strings.HasSuffix(folder, "://") || err == nil && !info.Mode().IsRegular() {
		return table.Files{}, usage.Errorf("%q is no file: give a Parquet file's path, or s3://BUCKET/KEY", location)
	}
	opened, err := store.Open(ctx, s.Connection, cmp.Or(folder, "."))
	if err != nil && !strings.HasPrefix(location, "s3://") {
		return table.Files{}, usage.Errorf("the folder of %s: %w", location, err)
	} else if err != nil {
		return table.Files{}, err
	}
	return table.Stat(ctx, opened, name)
}
