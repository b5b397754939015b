import os
import signal
import socket
import time

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from pageline.errors import SetupError
from pageline.local.broker import Broker
from pageline.local.ports import LOOPBACK
from tests.broker import running_broker


def commit_one_and_abort_one(address):
    admin = AdminClient({"bootstrap.servers": address})
    admin.create_topics([NewTopic("kept", 1)])["kept"].result()
    producer = Producer({"bootstrap.servers": address, "transactional.id": "writer"})
    reader = Consumer({"bootstrap.servers": address, "group.id": "readers"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce("kept", b"aborted")
    producer.flush()
    producer.abort_transaction()
    producer.begin_transaction()
    producer.produce("kept", b"committed")
    offsets = [TopicPartition("kept", 0, 1)]
    producer.send_offsets_to_transaction(offsets, reader.consumer_group_metadata())
    producer.commit_transaction()
    reader.close()


def cut_last_batch(log):
    data, start = log.read_bytes(), 0
    while (end := start + 12 + int.from_bytes(data[start + 8 : start + 12])) < len(data):
        start = end
    log.write_bytes(data[:start])


def test_a_commit_that_was_decided_as_the_broker_died_is_carried_out(tmp_path):
    folder = tmp_path / "with a space"
    with running_broker(folder) as address:
        commit_one_and_abort_one(address)
        time.sleep(2)  # The markers follow the answer.
        os.kill(int((folder / "run/kafka.pid").read_text()), signal.SIGKILL)
        time.sleep(0.1)
    # Back to the moment before the markers, and the record that says they were written.
    for topic in ("kept", "__consumer_offsets", "__transaction_state"):
        cut_last_batch(next(folder.glob(f"node-0/{topic}-0/*.log")))

    with running_broker(folder) as address_again:
        reader = Consumer({"bootstrap.servers": address_again, "group.id": "readers"})
        [offset] = reader.committed([TopicPartition("kept", 0)], timeout=30)
        reader.assign([TopicPartition("kept", 0, 0)])
        first = reader.poll(60).value()
        reader.close()

    assert (address_again, first, offset.offset) == (address, b"committed", 1)


def test_a_taken_port_is_replaced_and_the_new_one_kept(tmp_path):
    first = Broker(tmp_path).address
    with socket.create_server((LOOPBACK, int(first.split(":")[1]))):
        second = Broker(tmp_path).address

    assert second != first
    assert Broker(tmp_path).address == second


def test_each_node_of_a_cluster_has_its_own_address(tmp_path):
    assert len(set(Broker(tmp_path, nodes=3).address.split(","))) == 3


def test_a_path_that_kafka_would_split_is_refused(tmp_path):
    with pytest.raises(SetupError, match="comma"):
        Broker(tmp_path / "a,b")
