package recipe

import (
	"fmt"
	"time"
)

// AllPartitions is the partition name of a roll-up of all partitions.
const AllPartitions = "all"

// partitioning is the part of download_by that splits a recipe's download into partitions.
type partitioning struct {
	Kind   string   `yaml:"partition"`
	First  string   `yaml:"first"`
	Last   string   `yaml:"last"`
	Tables []string `yaml:"table_names"`
}

// PartitionKind returns download_by.partition: empty, year, year_month, table, or a kind that cannot be listed.
func (t *Table) PartitionKind() string { return t.partitioning.Kind }

// Partitions lists the table's partitions in order. It is empty for a table that has none.
func (t *Table) Partitions() ([]string, error) {
	switch t.partitioning.Kind {
	case "":
		return nil, nil
	case "year":
		return t.periods("2006", "YYYY", 12)
	case "year_month":
		return t.periods("200601", "YYYYMM", 1)
	case "table":
		if len(t.partitioning.Tables) == 0 {
			return nil, fmt.Errorf("%s: download_by.partition is table, so it needs table_names", t.Recipe.File)
		}
		return t.partitioning.Tables, nil
	default:
		return nil, fmt.Errorf("%s: partitions by %s cannot be listed from the recipe", t.Recipe.File, t.partitioning.Kind)
	}
}

// periods lists the partitions from first to last, in steps of months. formatName describes timeFormat in an error.
func (t *Table) periods(timeFormat, formatName string, months int) ([]string, error) {
	first, firstErr := time.Parse(timeFormat, t.partitioning.First)
	last, lastErr := time.Parse(timeFormat, t.partitioning.Last)
	if firstErr != nil || lastErr != nil || last.Before(first) {
		return nil, fmt.Errorf("%s: download_by needs first and last as %s, in that order", t.Recipe.File, formatName)
	}
	var periods []string
	for period := first; !period.After(last); period = period.AddDate(0, months, 0) {
		periods = append(periods, period.Format(timeFormat))
	}
	return periods, nil
}

// StaysPartitioned reports whether the finished output is one file for each partition, and not a single file.
func (t *Table) StaysPartitioned() bool {
	kind := t.partitioning.Kind
	listable := kind == "year" || kind == "year_month" || kind == "table"
	return listable && !t.AggregateBy.SingleFile && !t.Joined
}
