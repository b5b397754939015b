import time
from contextlib import contextmanager

from pageline.local.broker import Broker
from pageline.local.supervisor import Child, Supervisor


@contextmanager
def running_broker(folder):
    """Run one node for the length of the block, and yield its address once it serves."""
    broker = Broker(folder)
    with Supervisor(folder) as supervisor:
        process = supervisor.start(Child("kafka", broker.command()))
        deadline = time.monotonic() + 120
        while not broker.serves():
            assert not process.exits, f"Kafka ended. Its log is {process.log_file}."
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield broker.address
