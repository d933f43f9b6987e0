"""The names that the fixtures' modules share."""

ENGINES_MARKER = "crossberg_engines"
STACK_FIXTURE = "_crossberg_stack"  # every other fixture depends on it
STACK_CHANNEL_KEY = "crossberg-stack-channel"  # in the `workerinput` of pytest-xdist
