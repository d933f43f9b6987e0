from .workflow import ExploreOptions as ExploreOptions
from .workflow import run_exploration as run_exploration
