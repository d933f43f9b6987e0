"""Measure the CPU time to load an SQL scenario of 200 statements and 10,000 sample rows. It starts no engine.

python benchmarks/sql_scenario.py
"""

import sys
import tempfile
import time
from pathlib import Path

LIMIT_SECONDS = 2
ROW_COUNT = 10_000
ROUND_COUNT = 40  # of five statements each

CREATE = """
CREATE TABLE prod.sales.orders (id bigint NOT NULL, region string, amount decimal(9, 2), placed timestamp)
USING iceberg PARTITIONED BY (days(placed)) LOCATION 's3://lake/orders';
-- @load prod.sales.orders orders.csv
"""
STATEMENTS = """
ALTER TABLE prod.sales.orders ADD COLUMN note_{n} string COMMENT 'Note {n}';
DELETE FROM prod.sales.orders WHERE id = {n};
INSERT INTO prod.sales.orders (id, region, amount) VALUES (-{n}, 'north', 1.50), (-1000{n}, NULL, 2.50);
MERGE INTO prod.sales.orders t USING (SELECT {n} AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = 0;
WITH recent AS (SELECT * FROM prod.sales.orders WHERE placed >= TIMESTAMP '2025-01-01 00:00:00')
SELECT r.region, count(*), sum(orders.amount) FROM recent r JOIN sales.orders ON orders.id = r.id + {n}
GROUP BY r.region HAVING count(*) > 1 ORDER BY 2 DESC;
"""


def write_scenario(directory: Path) -> Path:
    rows = (f"{n},region {n % 7},{n % 1000}.25,2025-01-{n % 28 + 1:02} 12:00:00\n" for n in range(ROW_COUNT))
    (directory / "orders.csv").write_text("id,region,amount,placed\n" + "".join(rows))
    statements = (STATEMENTS.format(n=n) for n in range(ROUND_COUNT))
    (file := directory / "gate.sql").write_text(f"-- spark{CREATE}{''.join(statements)}")
    return file


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        file, start = write_scenario(Path(directory)), time.process_time()
        from crossberg.language.selection import load_scenarios  # the time includes the imports

        (variant,) = load_scenarios(file)
        step_count, seconds = len(variant.plan.steps), time.process_time() - start
    print(f"{step_count} steps and {ROW_COUNT:,} rows in {seconds:.2f} s of CPU time; the limit is {LIMIT_SECONDS} s")
    return seconds > LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main())
