WITH orders AS (
    SELECT * FROM prod.sales.orders WHERE placed_on >= DATE '2025-02-01'
)
SELECT order_id, amount FROM orders WHERE status = 'open'
