"""The default of `--deadline`, in a module that is cheap to import."""

DEFAULT_TIMEOUT_SECONDS = 60.0
