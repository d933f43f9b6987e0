-- Spark migrates and updates the orders, and the dashboards read them alike in Spark and Trino.
-- spark
-- @include sql/tables.sql
-- @load prod.sales.orders data/orders.csv
ALTER TABLE prod.sales.orders CREATE TAG before_migration;
-- @include sql/migrations/*.sql
-- @include sql/jobs/merge_orders.sql
-- spark, trino
-- @include sql/dashboards/*.sql
SELECT order_id FROM sales.orders FOR VERSION AS OF 'before_migration' EXCEPT SELECT order_id FROM sales.orders;
-- @expect ()
