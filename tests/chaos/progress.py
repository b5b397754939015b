"""A live view of the job-state topic, to pace the run. The checker reads the topics afresh."""

import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests import outside
from tests.chaos.checker import ENDED, JOB_STATE, is_settled
from tests.chaos.rig import PARTITIONS, StalledError


class Progress:
    def __init__(self, rig):
        self._rig = rig
        self.ended_ids = set()
        self.jobs = {}
        """The latest state of each, by its id."""
        self._settled = set()
        self._moved_at = time.monotonic()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    def close(self):
        self._thread.join()

    def until_at_most(self, unfinished, documents):
        """Waits for as long as any job moves."""
        plan, self._moved_at = self._rig.plan, time.monotonic()
        wanted = {document.key for document in list(documents) if document.makes_a_job}
        while (left := len(wanted - self._settled)) > unfinished:
            still = time.monotonic() - self._moved_at
            if still > plan.patience_seconds + plan.outage_seconds:
                raise StalledError(f"{left} jobs are unfinished, and none moved in {still:.0f} s")
            time.sleep(0.1)

    def until_state(self, job_id, states):
        def has_come():
            return self.jobs.get(job_id, {}).get("state") in states

        self._rig.until(f"{job_id} is one of {states}", has_come)

    def _follow(self):
        options = {"group.id": "chaos", "enable.auto.commit": False, **outside.QUIET}
        consumer = Consumer(
            {"bootstrap.servers": self._rig.kafka, "reconnect.backoff.max.ms": 1000, **options}
        )
        consumer.assign([TopicPartition(JOB_STATE, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        while not self._rig.ending.is_set():
            if (record := consumer.poll(0.2)) is not None and record.error() is None:
                job, self._moved_at = outside.decode(record.value()), time.monotonic()
                self.jobs[job["job_id"]] = job
                if job["state"] in ENDED:
                    self.ended_ids.add(job["job_id"])
                note = self._settled.add if is_settled(job) else self._settled.discard
                note((job["merchant"], job["source"]["sha256"]))
        consumer.close()
