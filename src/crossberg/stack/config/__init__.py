"""Build a `StackSpec` from options and a stack file. Starts no process."""
