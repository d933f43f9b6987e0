CREATE NAMESPACE IF NOT EXISTS prod.sales;

CREATE TABLE IF NOT EXISTS prod.sales.orders (
    order_id  BIGINT NOT NULL,
    region    STRING COMMENT 'NULL for orders by phone',
    status    STRING,
    amount    DECIMAL(10, 2),
    placed_on DATE
)
USING iceberg
PARTITIONED BY (months(placed_on))
LOCATION 's3://acme-lake/sales/orders'
TBLPROPERTIES ('format-version' = '2', 'write.merge.mode' = 'merge-on-read');
