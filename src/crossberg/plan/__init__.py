"""The frozen data classes of a plan: types, values, predicates, steps and reads."""
