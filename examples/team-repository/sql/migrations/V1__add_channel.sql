ALTER TABLE prod.sales.orders ADD COLUMN channel STRING AFTER region;

-- Backfill the new column.
UPDATE prod.sales.orders
SET channel = CASE WHEN region IS NULL THEN 'phone' ELSE 'web' END;
