"""The job of main.go in Polars, on one core. It merges the two inputs by time, and takes rolling sums and minima."""
import os
import statistics
import time

os.environ["POLARS_MAX_THREADS"] = "1"
import polars as pl

EVENTS, ROUNDS = 1_000_000, 5

i = pl.int_range(EVENTS, dtype=pl.Int64)
noise = i * 2654435761 % (1 << 32)
quotes = pl.select(at=i * 1_000_000 + noise % 500_000, price=1000 + noise % 997, size=1 + noise % 89)
trades = pl.select(at=i * 1_000_000 + 500_000 + noise % 499_979)


def run(back):
    span = {"by": "at", "window_size": f"{back}i", "closed": "both"}
    zero = pl.lit(0, pl.Int64)
    left = trades.lazy().with_columns(price=zero + 2**62, size=zero, quote=zero)
    both = quotes.lazy().with_columns(quote=zero + 1).merge_sorted(left, "at")
    stats = both.with_columns(
        count=pl.col("quote").rolling_sum_by(**span),
        low=pl.col("price").rolling_min_by(**span),
        value=(pl.col("price") * pl.col("size")).rolling_sum_by(**span),
        size=pl.col("size").rolling_sum_by(**span),
    )
    results = stats.filter(pl.col("quote") == 0).select("count", "low", pl.col("value") // pl.col("size"))
    return results.sum().collect().row(0)


for in_range in (100, 1000, 100_000):
    took = []
    for _ in range(ROUNDS):
        start = time.process_time()
        sums = run(in_range * 1_000_000)
        took.append(time.process_time() - start)
    print(f"{in_range} rows in range: {statistics.median(took):.2f} s; sums", *sums)
