from .measures import MEASURES as MEASURES
from .previous_release import PREVIOUS_RELEASE_MEASURES as PREVIOUS_RELEASE_MEASURES
from .runner import BenchmarkRunner as BenchmarkRunner
