"""A book with no broker around it. Tests play the stages."""

from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from pageline.audit.model import AuditRecord
from pageline.batches.model import Batch
from pageline.documents.model import Recipe
from pageline.jobs.facts import (
    Accepted,
    Cleaned,
    Dismissed,
    Fact,
    Failed,
    Prepared,
    Recognized,
    Reopened,
    Started,
    Stored,
    Validated,
)
from pageline.jobs.model import Action, Artifact, Job, Lane, Referral, Source, Stage
from pageline.jobs.tasks import Task
from pageline.services.ledger.book import Book
from pageline.services.ledger.policy import Policy
from pageline.stages.handling import pass_on
from pageline.stream.codec import decode, encode

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
POLICY = Policy(
    max_attempts=3,
    retry_seconds=2,
    max_retry_seconds=60,
    silence_seconds=600,
    deadline_seconds=7200,
)


class Simulation:
    def __init__(self, window=64):
        self.window = window
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.jobs, self.pages, self.tasks, self.events = {}, {}, [], []
        self.audit, self.held = [], set()
        self.restart()

    def restart(self):
        """As a new owner would: from the written state alone."""
        open_jobs = [job for job in self.jobs.values() if job.open]
        self.book = Book(open_jobs, self, POLICY, KEY, self)

    def is_held(self, *key):
        return key in self.held

    def is_revoked(self, merchant):
        return merchant in self.held

    def job(self, *key):
        return self.jobs.get(key)

    def archived_as(self, merchant, sha256):
        for job in self.jobs.values():
            archived = job.referral and job.latest and (job.merchant, job.latest.source_sha256)
            if archived == (merchant, sha256):
                return job.job_id
        return None

    def last_audit_record(self, merchant):
        return next((one for one in reversed(self.audit) if one.merchant == merchant), None)

    def batch(self, *key):
        batches = (one for one in reversed(self.events) if isinstance(one, Batch))
        return next((one for one in batches if (one.merchant, one.batch_id) == key), None)

    def accepted(self, pages=1, merchant="acme", lane=Lane.BATCH, record=None):
        """`pages` is a count of scanned pages, or a list with True for each scanned page.

        `record` is the checksum of a JSON referral.
        """
        job_id = f"{len(self.pages):032x}"
        self.pages[job_id] = [True] * pages if isinstance(pages, int) else pages
        body = Accepted(1, lane, Source("0" * 64, 1, "image/png"), Recipe("r", ("eng",)), "c")
        if record:
            source = Source(record, 1, "application/json")
            body = replace(body, source=source, referral=Referral(job_id, "2030-01"))
        return Fact(merchant, job_id, 0, self.now, body)

    def accept(self, *arguments, **options):
        fact = self.accepted(*arguments, **options)
        self.fold(fact)
        return fact.merchant, fact.job_id

    def fold(self, *facts):
        for fact in facts:
            self.book.fold(decode(encode(fact), Fact), self.now)
        self.book.release(self.window, self.now)
        for message in self.book.take_messages():
            assert decode(encode(message), type(message)) == message
            if isinstance(message, Job):
                self.jobs[message.key] = message
            elif isinstance(message, AuditRecord):
                self.audit.append(message)
            else:
                (self.tasks if isinstance(message, Task) else self.events).append(message)

    def wait(self, seconds, *, outage=False):
        self.now += timedelta(seconds=seconds)
        self.book.tick(self.now, 0 if outage else 1000 * seconds)
        self.fold()

    def take(self, stage):
        task = next(task for task in self.tasks if task.stage is stage)
        self.tasks.remove(task)
        return task

    def fact(self, task, body):
        return Fact(task.merchant, task.job_id, task.epoch, self.now, body)

    def failure(self, task, failure_class, reason="crashed", retry_after=None):
        body = Failed(task.stage, task.first_page, task.attempt, failure_class, reason, retry_after)
        return self.fact(task, body)

    def perform(self, task):
        """Send on what the task's stage would, and return its facts."""
        scanned = self.pages[task.job_id]
        match task.stage:
            case Stage.PREPROCESSING:
                numbers = range(task.first_page, min(task.last_page, len(scanned)) + 1)
                forwarded = tuple(number for number in numbers if scanned[number - 1])
                finished = tuple(number for number in numbers if not scanned[number - 1])
                sizes = None if task.page_count else bytes([8] * len(scanned))
                bodies = [Started(), Prepared(task.first_page, finished, forwarded, sizes)]
                self.tasks += [
                    pass_on(task, Stage.OCR, page_count=len(scanned), first_page=n, last_page=n)
                    for n in forwarded
                ]
            case Stage.OCR:
                bodies = [Recognized(task.first_page)]
            case Stage.VALIDATION:
                bodies = [Validated()]
                self.tasks.append(pass_on(task, Stage.PUBLISHER))
            case Stage.PUBLISHER:
                bodies = [Stored((Artifact("text", "text/plain", "1" * 64, 1),))]
            case Stage.CLEANUP:
                bodies = [Cleaned()]
        return [self.fact(task, body) for body in bodies]

    def run(self, until=lambda: False):
        """Perform tasks in the order that they were sent. Returns them."""
        done = []
        while self.tasks and not until():
            done.append(self.tasks.pop(0))
            self.fold(*self.perform(done[-1]))
        return done

    def run_to(self, stage):
        self.run(until=lambda: self.tasks[0].stage is stage)
        return self.take(stage)

    def decide(self, key, action, epoch=None):
        body = Dismissed() if action == "dismiss" else Reopened(Action(action), Recipe("new", ()))
        fact = Fact(*key, epoch or self.jobs[key].epoch, self.now, body)
        self.fold(fact)
        return fact
