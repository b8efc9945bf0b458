package aggregate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/purge"
	"scrubber/internal/testenv/tables"
)

const (
	rowsInput  = "data/in.parquet"
	rowsOutput = "data/out.parquet"
)

func (p *project) groupRows(request aggregate.Rows, output string) (result aggregate.RowsResult, err error) {
	request.Registry = p.registry
	if request.By == nil {
		request.By = []string{"k"}
	}
	request.Input, err = table.Stat(p.Context(), p.Store, rowsInput)
	require.NoError(p, err)
	request.Output, err = table.Stat(p.Context(), p.Store, output)
	require.NoError(p, err)
	task, err := request.Run(p.Context(), &result)
	if task != nil {
		purge.Execute(p.Context(), purge.Options{AutoPurge: true}, *task)
	}
	return result, err
}

func TestRows(t *testing.T) {
	type request = aggregate.Rows
	sized := rows("k,year_built:int,rank:int,geometry:square", "a,1900,-,1", "a,1950,2,3", "a,2000,9,2", "a,1800,1,-")
	for name, c := range map[string]struct {
		input   tables.Table
		request request
		want    []string
		warning string
	}{
		"the registry's functions ignore missing values": {
			input: rows("k,value:float,height:float,n_stories:int,year_built:float,use_group:category", "b,-,-,-,-,-", "a,1,NaN,2,NaN,x", "a,2,3,-4,1990,-", "a,NaN,4,-,2000,x"),
			want:  []string{"value,height,n_stories,year_built,use_group,k", "3,3.5,2,1990,x + x,a", "0,-,-,-,-,b"},
		},
		"lists are in row order, beside the results": {
			input: rows("k,value:int,kind:category", "a,10,y", "a,20,x"), request: request{List: []string{"value", "kind"}},
			want: []string{"value,value_list,kind_list,k", `30,[10,20],["y","x"],a`},
		},
		"repeated index labels do not inflate sums": {
			input: tables.Table{Columns: "k,value:int,id,geometry:square", Rows: []string{"a,1,same,1", "a,2,same,2"}, Index: "id"},
			want:  []string{"value,k", "3,a"},
		},
		"the largest geometry is first": {input: sized, want: []string{"year_built,k", "1950,a"}},
		"the largest sort value is first": {
			input: sized, request: request{SortBy: "rank", List: []string{"rank"}}, want: []string{"year_built,rank_list,k", "2000,[9,2,1,null],a"},
		},
		"an absent sort column warns": {input: sized, request: request{SortBy: "size"}, want: []string{"year_built,k", "1950,a"}, warning: `no column "size"`},
		"null keys are dropped": {
			input: rows("k,j:float,value:int", "a,1,1", "-,1,2", "a,NaN,4"), request: request{By: []string{"k", "j"}},
			want: []string{"value,k,j", "1,a,1"}, warning: "2 row(s) have a null key",
		},
		"a registered key is only the index": {
			input: rows("parcel_id,value:int", "a,1"), request: request{By: []string{"parcel_id"}}, want: []string{"value,parcel_id", "1,a"},
		},
		"blank and unregistered columns are left out, overridden or not": {
			input: rows("k,note,other:int,value:int", "a,x,1,1", "a,y,1,5"), request: request{Functions: map[string]group.Function{"other": group.Sum, "value": group.Max}},
			want: []string{"value,k", "5,a"}, warning: `"other" is no column that the registry aggregates`,
		},
		"one function for all": {
			input: rows("k,value:int,year_built:int", "a,1,3", "a,2,4"), request: request{Function: group.Last}, want: []string{"value,year_built,k", "2,4,a"},
		},
		"suffixed columns keep their names": {
			input: rows("k,value_parcel:int,year_built_source", "a,1,-", "a,2,nsi", "a,3,fema"), want: []string{"value_parcel,year_built_source,k", "6,nsi,a"},
		},
		"addresses are joined by building": {
			input: rows("k,address", "a,1 Elm St Apt 2", "a,1  ELM st #3", "a,1 Elm St Unit-4", "a,1 Elm St Flats", "a,9 Straße", "a,9 STRASSE"),
			want:  []string{"address,k", "1 Elm St Apt 2 + 1 Elm St Flats + 9 Straße,a"},
		},
		"a sum may outgrow its type": {input: rows("k,value:int8", "a,100", "a,100"), want: []string{"value,k", "200,a"}},
		"no rows":                    {input: rows("k,value:int"), want: []string{"value,k"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, tables.Parcels)
			p.put(rowsInput, c.input)
			result, err := p.groupRows(c.request, rowsOutput)
			require.NoError(t, err)
			p.requireTable(rowsOutput, c.want...)
			assert.Contains(t, strings.Join(result.Warnings, ""), c.warning)
			assert.Equal(t, c.warning == "", len(result.Warnings) == 0)
		})
	}
}

func TestRows_NothingToAggregate(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.put(rowsInput, rows("k,note", "a,x"))
	result, err := p.groupRows(aggregate.Rows{}, rowsOutput)
	require.NoError(t, err)
	assert.Empty(t, result.Output)
	p.requireFiles(rowsInput)
}

func TestRows_BadRequestsChangeNothing(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.put(rowsInput, rows("k,value:int,height,geometry:square", "a,9223372036854775807,tall,1", "a,1,short,1"))
	p.put(rowsOutput, rows("precious", "x"))
	before := p.contents()
	first := aggregate.Rows{Function: group.First}
	for _, c := range []struct {
		request      aggregate.Rows
		output, want string
	}{
		{aggregate.Rows{By: []string{"K"}}, "data/new.parquet", `no column "K"`},
		{aggregate.Rows{By: []string{"geometry"}}, "data/new.parquet", "cannot be a key"},
		{aggregate.Rows{}, "data/new.parquet", "--function height=FUNCTION"},
		{aggregate.Rows{Functions: map[string]group.Function{"height": group.Max}}, "data/new.parquet", "a sum is too large"},
		{first, rowsOutput, "not an earlier result"},
		{aggregate.Rows{AutoPurge: true}, rowsInput, "is the input"},
		{aggregate.Rows{AutoPurge: true}, tables.Sidecar(rowsInput), "geometry of another table"},
	} {
		_, err := p.groupRows(c.request, c.output)
		assert.ErrorContains(t, err, c.want)
	}
	assert.Equal(t, before, p.contents())

	// The first run overwrites the unrelated file. The second overwrites an earlier result, which needs no AutoPurge.
	for _, autoPurge := range []bool{true, false} {
		first.AutoPurge = autoPurge
		_, err := p.groupRows(first, rowsOutput)
		require.NoError(t, err)
	}
}
