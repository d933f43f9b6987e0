"""Show capabilities and hazards across several runs."""
