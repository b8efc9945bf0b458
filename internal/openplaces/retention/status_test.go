package retention_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/sandbox"
)

func TestCompleteness(t *testing.T) {
	texts := func(column string) []byte { return sandbox.Table{Rows: 1, Texts: []string{column}}.Parquet() }
	footer := func(rows int, key, value string) []byte {
		return sandbox.Table{Rows: rows, Numbers: []string{"n"}, Footer: map[string]string{key: value}}.Parquet()
	}
	for name, c := range map[string]struct {
		file, sidecar []byte
		saveTo, why   string
	}{
		"absent":                       {why: "not built"},
		"plain":                        {file: plain},
		"text in a float column":       {file: texts("improvement_value"), why: "not numeric"},
		"the same under a source name": {file: texts("improvement_value_parcel"), why: "not numeric"},
		"text in an unknown column":    {file: texts("remarks")},
		"with its sidecar":             {file: joined, sidecar: joined},
		"sidecar gone":                 {file: joined, why: "geometry: false"},
		"no sidecar, as declared":      {file: joined, sidecar: truncated, saveTo: "save_to: {geometry: false}"},
		"sidecar cut short":            {file: plain, sidecar: truncated, why: "_geo sidecar has no readable"},
		"cut short":                    {file: truncated, why: "no readable Parquet footer"},
		"no bytes":                     {file: []byte{}, why: "no readable Parquet footer"},
		"no rows":                      {file: footer(0, "other", "x"), why: "no rows"},
		"no rows, for a reason":        {file: footer(0, dataroot.EmptyReasonKey, "no_data")},
		"garbled coverage":             {file: footer(1, dataroot.CoverageKey, "{"), why: "unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(p *project) {
				p.recipes[sandbox.BuildingsRecipe] += c.saveTo
				for key, body := range map[string][]byte{input: c.file, dataroot.GeoKey(input): c.sidecar} {
					if body != nil {
						p.put(body, key)
					}
				}
				status := p.status(sandbox.BuildingsRecipe, county)
				assert.Equal(p, c.why == "", status.State == retention.Complete, status.Why)
				assert.Contains(p, status.Why, c.why)
			})
		})
	}
}

const (
	sales        = "US-VT_transaction-deeds-2026"
	monthlySales = "entity: transaction-deeds-2026\ndownload_by: {partition: year_month, first: 202511, last: 202601}\n"
)

func salesFile(partition string) string { return sandbox.DataKey("cache", sales+partition) }

func TestSingleFileRecipeIsJudgedByItsRollUp(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.recipes[sales] = monthlySales + "aggregate_by: {single_file: true}"
		p.put(plain, salesFile(""))
		assert.Equal(p, retention.Missing, p.status(sales, "US-VT").State)

		p.put(covering("202511", "202512"), salesFile("_all"))
		assert.Equal(p, "its coverage lacks 202601", p.status(sales, "US-VT").Why)
		assert.Equal(p, retention.Complete, p.status(sales, "US-VT", "202512").State)
		assert.Equal(p, retention.Missing, p.status(sales, "US-VT", "202512", "202601").State)

		p.put(covering("202511", "202512", "202601"), salesFile("_all"))
		assert.Equal(p, retention.Complete, p.status(sales, "US-VT").State)
	})
}

func TestPartitionedRecipeNeedsEveryPartition(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.recipes[sales] = monthlySales
		p.put(covering("202511", "202512"), salesFile("_2025"))
		p.put(truncated, salesFile("_202601"))
		assert.Equal(p, "its coverage lacks 202601", p.status(sales, "US-VT").Why)
		p.put(plain, salesFile("_202601"))
		assert.Equal(p, retention.Complete, p.status(sales, "US-VT").State)
	})
}

func TestEvidenceMustCoverEveryTown(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.put(covering("US-VT-AD-MI"), heights)
		assert.Contains(p, p.status(sandbox.HeightsRecipe, county).Why, "no admin spine")

		p.lookups = []sandbox.DataFile{{
			Key:  "_all/admin/spine/2026/admin-spine-2026_admin4.csv",
			Body: []byte("admin4_id,name\nUS-VT-AD-MI,a\nUS-VT-AD-VE,b\nUS-VT-BE-AR,c\n"),
		}}
		assert.Equal(p, "its coverage lacks US-VT-AD-VE", p.status(sandbox.HeightsRecipe, county).Why)
		for _, whole := range [][]byte{covering("US-VT-AD-MI", "US-VT-AD-VE"), covering(dataroot.CoverageAll)} {
			p.put(whole, heights)
			assert.Equal(p, retention.Complete, p.status(sandbox.HeightsRecipe, county).State)
		}
	})
}

func TestReceiptHasTheFormatOfOpenplaces(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		body := covering("b", "a")
		p.put(body, input)
		p.put(plain, dataroot.GeoKey(input))
		p.purge(p.cleanup(retention.Cleanup{}), input, dataroot.GeoKey(input))

		const key = "data/cache/US/VT/AD/_all/building/survey/2026/US-VT-AD_building-survey-2026.consumed.json"
		require.ElementsMatch(p, []string{key, footprintSpine, parcelSpine}, p.keys())
		text, _, err := p.store.Read(p.Context(), key, 1<<20)
		require.NoError(p, err)
		var stored map[string]any
		require.NoError(p, json.Unmarshal(text, &stored))
		assert.Regexp(p, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$`, stored["deleted_at"])
		assert.InDelta(p, p.store.Now().Add(-30*day).Unix(), stored["source_mtime"], 600)
		delete(stored, "deleted_at")
		delete(stored, "source_mtime")
		assert.Equal(p, map[string]any{
			"format": 1.0, "recipe_id": sandbox.BuildingsRecipe, "admin_id": "US-VT-AD", "partitions": []any{"a", "b"},
			"source_size_bytes": float64(len(body)), "size_bytes_reclaimed": float64(len(body) + len(plain)),
			"consumers_verified": []any{
				map[string]any{"recipe_id": sandbox.FootprintSpineRecipe, "admin_id": "US-VT-AD", "path": footprintSpine},
				map[string]any{"recipe_id": sandbox.ParcelSpineRecipe, "admin_id": "US-VT-AD", "path": parcelSpine},
			},
		}, stored)
		assert.Equal(p, retention.Consumed, p.status(sandbox.BuildingsRecipe, county).State)
	})
}

func TestSkippingOnAReceipt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(p *project)
		void   string
	}{
		"all consumers there": {change: func(*project) {}},
		"a consumer vanishes": {func(p *project) { p.remove(parcelSpine) }, "is not at"},
		"a consumer is cleaned up itself": {change: func(p *project) {
			p.remove(parcelSpine)
			p.putReceipt(parcelSpine, retention.Receipt{})
		}},
		"a consumer is added": {func(p *project) { p.recipes["US_building-extra-1"] = extraConsumer("{admin_level: 3}") }, "does not record"},
		"orchestrated":        {func(p *project) { p.Setenv("OPENPLACES_ORCHESTRATED", "1") }, "orchestrator"},
		"under snakemake":     {func(p *project) { p.Setenv("SNAKEMAKE", "1") }, "orchestrator"},
		"not honoured":        {func(p *project) { p.config = "retention: {cleanup: {honor_receipts: no}}" }, "honor_receipts"},
		"corrupt":             {func(p *project) { p.put(rubbish, dataroot.ReceiptKey(input)) }, "cannot be read"},
		"of a later format":   {func(p *project) { p.put([]byte(`{"format":2}`), dataroot.ReceiptKey(input)) }, "format 2"},
		"no consumer":         {func(p *project) { p.putReceipt(input, retention.Receipt{}) }, "no consumer"},
		"saved on Windows": {change: func(p *project) {
			text, _, err := p.store.Read(p.Context(), dataroot.ReceiptKey(input), 1<<20)
			require.NoError(p, err)
			p.put(append([]byte("\xef\xbb\xbf"), text...), dataroot.ReceiptKey(input))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(p *project) {
				p.putConsumed()
				p.purge(p.cleanup(retention.Cleanup{}), input)
				c.change(p)
				receiptStatus := p.receiptStatus()
				assert.Equal(p, c.void == "", receiptStatus.Skip, receiptStatus.Why)
				assert.Contains(p, receiptStatus.Why, c.void)
			})
		})
	}
}

func TestDiscard(t *testing.T) {
	onBothStores(t, func(p *project) {
		other := sandbox.DataKey("cache", "US-VT-BE_building-survey-2026")
		for _, output := range []string{input, other, parcelSpine} {
			p.putReceipt(output, retention.Receipt{})
		}
		root := p.open()
		discard := func(inputs bool) []string {
			discarded, err := root.Discard(p.Context(), p.targets(root, sandbox.ParcelSpineRecipe, county), inputs)
			require.NoError(p, err)
			return discarded
		}
		assert.Equal(p, []string{dataroot.ReceiptKey(parcelSpine)}, discard(false))
		assert.Empty(p, discard(false))
		assert.NotNil(p, p.receiptStatus().Receipt)

		assert.Equal(p, []string{dataroot.ReceiptKey(input)}, discard(true))
		assert.Nil(p, p.receiptStatus().Receipt)
		assert.Equal(p, []string{dataroot.ReceiptKey(other)}, p.keys())
	})
}

func TestARollUpOfOtherPartitionsIsIncomplete(t *testing.T) {
	p := onDisk(t)
	p.recipes[sales] = monthlySales + "aggregate_by: {single_file: true}"
	p.put(covering("202401", "202402"), salesFile("_all"))
	assert.Equal(t, "its coverage lacks 202511, 202512, 202601", p.status(sales, "US-VT").Why)
}
