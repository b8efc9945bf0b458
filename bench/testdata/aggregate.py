"""The inputs of the aggregate benchmark, the same work in pandas, and a check that both results agree.

Usage: aggregate.py make|pandas|check CASE FOLDER ROWS
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

INPUTS = 24
action, case, root, rows = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
theirs = root / "pandas.parquet"
months = {f"{2021 + i // 12}{i % 12 + 1:02d}" for i in range(INPUTS)}
counties = [f"US-VT-{i + 10}" for i in range(INPUTS)]


def month_file(month):
    return root / f"data/cache/US/VT/_all/transaction/bench/1/US-VT_transaction-bench-1_{month}.parquet"


def unit_file(unit):
    return root / f"data/cache/{unit.replace('-', '/')}/_all/parcel/bench/1/{unit}_parcel-bench-1.parquet"


def table(seed, lots=10**12):
    """Seven mixed columns."""
    random = np.random.default_rng(seed)

    def text(prefix, below):
        return prefix + pd.Series(random.integers(0, below, rows)).astype("str")

    return pd.DataFrame({
        "parcel_id": text("P", lots),
        "owner_name": text("OWNER ", 50_000),
        "use_group": pd.Categorical(text("use ", 12 + seed % 3)),
        "price": random.lognormal(12, 1, rows).round(2),
        "height": pd.Series(random.random(rows) * 30).where(random.random(rows) > 0.1),
        "n_stories": pd.Series(random.integers(1, 9, rows), dtype="Int64").where(random.random(rows) > 0.2),
        "recorded_date": pd.to_datetime(random.integers(1.6e9, 1.7e9, rows), unit="s", utc=True).as_unit("us"),
    })


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path)


def make():
    if case == "partitions":
        for seed, month in enumerate(sorted(months)):
            save(table(seed), month_file(month))
    elif case == "files":
        for seed, county in enumerate(counties):
            save(table(seed).set_index("parcel_id"), unit_file(county))
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        # A parcel has about 24 rows.
        parts = (pa.Table.from_pandas(table(3 * seed, lots=rows), preserve_index=False) for seed in range(INPUTS))
        first = next(parts)
        with pq.ParquetWriter(root / "in.parquet", first.schema) as writer:
            writer.write_table(first)
            for part in parts:
                writer.write_table(part)


def concat(frames, **options):
    categories = pd.api.types.union_categoricals([frame["use_group"].iloc[:0] for frame in frames]).categories
    return pd.concat([frame.assign(use_group=frame["use_group"].cat.set_categories(categories)) for frame in frames], **options)


def in_pandas():
    if case == "partitions":
        result = concat([pd.read_parquet(month_file(month)) for month in sorted(months)], ignore_index=True)
        assert not result.duplicated().any()
    elif case == "files":
        result = concat([pd.read_parquet(unit_file(county)).assign(admin3_id=county) for county in counties]).sort_index(kind="stable")
    else:
        functions = {"owner_name": "first", "use_group": "first", "price": "sum", "height": "mean", "n_stories": "max", "recorded_date": "first"}
        frame = pd.read_parquet(root / "in.parquet").sort_values("recorded_date", ascending=False, kind="stable")
        result = frame.groupby("parcel_id").agg(functions)
    result.to_parquet(theirs)


def check():
    ours = {"partitions": month_file("all"), "files": unit_file("US-VT"), "rows": root / "out.parquet"}[case]
    ours, expected = pd.read_parquet(ours), pd.read_parquet(theirs)
    if case == "rows":  # Sums may differ in their last digits.
        pd.testing.assert_frame_equal(ours, expected, rtol=1e-12)
    else:
        assert ours.equals(expected) and ours.index.equals(expected.index), "the results differ"


{"make": make, "pandas": in_pandas, "check": check}[action]()
