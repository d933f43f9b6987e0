"""The table of ordinary data that the core scenarios share."""

from crossberg import Table

CORE = ["core"]
ORDERS = "id int, customer string, amount decimal(9,2), day date"
ROWS = [(1, "ada", "19.99", "2024-03-01"), (2, None, "5.25", "2024-03-01"), (3, "lin", None, "2024-04-15")]
NEW_ROW = (4, "max", "7.75", "2024-05-20")


def create_orders(t: Table, partition: str = "") -> None:
    with t.given():
        t.create(ORDERS, partition=partition)
        t.insert(*ROWS)
