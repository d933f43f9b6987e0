CREATE OR REPLACE TEMPORARY VIEW order_updates AS
SELECT * FROM VALUES
    (2, 'north', 'web', 'shipped', 80.00, DATE '2025-01-20'),
    (7, 'south', 'web', 'open', 15.25, DATE '2025-03-02')
    AS updates (order_id, region, channel, status, amount, placed_on);

MERGE INTO prod.sales.orders AS target
USING order_updates AS source ON target.order_id = source.order_id
WHEN MATCHED THEN UPDATE SET status = source.status
WHEN NOT MATCHED THEN INSERT *
