from .recorded.report import report_runs as report_runs
from .runner import Plot as Plot
from .runner import Report as Report
from .runner import on_cluster as on_cluster
from .runner import resumable as resumable
from .runner import run_study as run_study
from .runner import run_trials as run_trials
