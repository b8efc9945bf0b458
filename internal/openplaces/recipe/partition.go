package recipe

import (
	"fmt"
	"time"
)

// AllPartitions is the partition of a single-file roll-up.
const AllPartitions = "all"

// partitioning is how a recipe's download is split.
type partitioning struct {
	Kind   string   `yaml:"partition"`
	First  string   `yaml:"first"`
	Last   string   `yaml:"last"`
	Tables []string `yaml:"table_names"`
}

// PartitionKind is download_by.partition: empty, year, year_month, table, or a kind that cannot be listed.
func (t *Table) PartitionKind() string { return t.partitioning.Kind }

// Partitions lists the table's partitions in order. It is empty for a table that has none.
func (t *Table) Partitions() ([]string, error) {
	switch p := t.partitioning; p.Kind {
	case "":
		return nil, nil
	case "year":
		return t.periods("2006", "YYYY", 12)
	case "year_month":
		return t.periods("200601", "YYYYMM", 1)
	case "table":
		if len(p.Tables) == 0 {
			return nil, fmt.Errorf("%s: download_by.partition is table, so it needs table_names", t.Recipe.File)
		}
		return p.Tables, nil
	default:
		return nil, fmt.Errorf("%s: partitions by %s cannot be listed from the recipe", t.Recipe.File, p.Kind)
	}
}

func (t *Table) periods(layout, shown string, months int) ([]string, error) {
	first, firstErr := time.Parse(layout, t.partitioning.First)
	last, lastErr := time.Parse(layout, t.partitioning.Last)
	if firstErr != nil || lastErr != nil || last.Before(first) {
		return nil, fmt.Errorf("%s: download_by needs first and last as %s, in that order", t.Recipe.File, shown)
	}
	var periods []string
	for at := first; !at.After(last); at = at.AddDate(0, months, 0) {
		periods = append(periods, at.Format(layout))
	}
	return periods, nil
}

// StaysPartitioned reports whether the finished output is a file for each partition, not one for all.
func (t *Table) StaysPartitioned() bool {
	kind := t.partitioning.Kind
	return !t.AggregateBy.SingleFile && !t.Joined && (kind == "year" || kind == "year_month" || kind == "table")
}
