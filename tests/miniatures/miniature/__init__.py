"""A small engine on SQLite. It is correct as `honest` and `twin`, and has one injected defect under each other name.

`rounder` and `reverser` are sound too: one has its own dialect, and the other scans tables in another order.
SQLite computes every result from the SQL that it receives, so none comes from crossberg's model.
"""

NAMES = (
    "honest",
    "twin",
    "dropper",
    "shifter",
    "unfiltered",
    "liar",
    "corrupter",
    "refuser",
    "sleeper",
    "mortal",
    "brittle",
    "limited",
    "unbatchable",
    "pruner",
    "rounder",
    "reverser",
    "misquoter",
)
# `twin` also comes in these versions, each named after its defect.
# `stranger` cannot write to a table that another version created.
RELEASES = ("dropper", "refuser", "stranger")
