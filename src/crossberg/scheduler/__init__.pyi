from .jobs import Job as Job
from .jobs import compute_suite_revision as compute_suite_revision
from .jobs import create_jobs as create_jobs
from .scheduler import JobQueue as JobQueue
from .scheduler import Scheduler as Scheduler
from .scheduler import get_job_priority as get_job_priority
from .shards import parse_shard as parse_shard
from .shards import select_shard as select_shard
