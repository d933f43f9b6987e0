-- Revenue by channel
SELECT orders.channel, count(*) AS order_count, sum(orders.amount) AS revenue
FROM prod.sales.orders
WHERE status <> 'cancelled'
GROUP BY orders.channel;
