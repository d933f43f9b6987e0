-- This loses the orders by phone: their region is NULL, so the condition is not true for them.
INSERT OVERWRITE prod.sales.orders
SELECT * FROM prod.sales.orders WHERE region <> 'test';
