"""The pipeline's metrics. No label names a merchant or a job, so their number stays bounded."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
_PLACE = ("lane", "stage")

OLDEST_JOB_AGE = Gauge(
    "pageline_oldest_job_age_seconds",
    "The age of the oldest job or unread intake event.",
    (*_PLACE, "partition"),
)
BACKLOG_PAGES = Gauge("pageline_backlog_pages", "Pages still to be read.", (*_PLACE, "partition"))
BACKLOG_JOBS = Gauge("pageline_backlog_jobs", "Jobs that have not ended.", (*_PLACE, "partition"))
OLDEST_JOB_THRESHOLD = Gauge(
    "pageline_oldest_job_threshold_seconds", "From the contract.", ["lane"]
)
TARGET_RATE = Gauge("pageline_target_pages_per_minute", "From the contract.")
ADMISSION_OPEN = Gauge("pageline_admission_open", "0 while new uploads are put off.", ["lane"])
STAGE_PAUSED = Gauge("pageline_stage_paused", "1 while a stage is paused.", ("stage", "alert"))

SUBMISSIONS = Counter(
    "pageline_submissions", "Uploads and intake events, by their answer.", ("way", "outcome")
)
ATTEMPTS = Counter("pageline_attempts", "Runs of a task, by their end.", ("stage", "outcome"))
PAGES_READY = Counter("pageline_pages_ready", "Pages of published revisions.")
JOBS_ENDED = Counter("pageline_jobs_ended", "Epochs that ended.", ("lane", "outcome"))
DEAD_LETTERS = Counter("pageline_dead_letters", "Dead letters written.", ("stage", "reason"))

QUEUE_WAIT = Histogram(
    "pageline_queue_wait_seconds", "A task's wait on its topic.", _PLACE, buckets=_SECONDS
)
COMPUTE = Histogram(
    "pageline_compute_seconds",
    "A task's run. The publisher's is the publish time.",
    _PLACE,
    buckets=_SECONDS,
)
TIME_TO_READY = Histogram(
    "pageline_time_to_ready_seconds", "From joining the queue.", ["lane"], buckets=_SECONDS
)

TEMPORARY_FILES = Gauge("pageline_temporary_files", "Files in this process's scratch folder.")
TEMPORARY_BYTES = Gauge("pageline_temporary_bytes", "Their size.")
OUTAGES = Gauge("pageline_outage_waits", "Calls that are waiting for the store or the broker.")
