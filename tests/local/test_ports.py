import socket
import subprocess
import sys

from pageline.local.broker import Broker
from pageline.local.data_folder import DataFolder
from pageline.local.ports import LOOPBACK, kept_port

PICK = """
import pathlib, sys
from pageline.local.ports import LOOPBACK, kept_port
print(kept_port(pathlib.Path(sys.argv[1]), first_choice=int(sys.argv[2])))
"""


def pick_in_another_process(file, first_choice):
    return int(subprocess.check_output([sys.executable, "-c", PICK, file, str(first_choice)]))


def test_a_service_gives_up_a_remembered_port_that_the_broker_is_about_to_use(tmp_path):
    folder = DataFolder(tmp_path)
    brokers = Broker(folder.kafka).address.split(":")[1]
    (tmp_path / "run").mkdir()
    (tmp_path / "run/notifier.port").write_text(brokers)

    assert folder.metrics_ports(["notifier"])["notifier"] != int(brokers)


def test_stacks_that_start_together_do_not_pick_the_same_port(tmp_path):
    ours = kept_port(tmp_path / "ours")

    assert pick_in_another_process(tmp_path / "theirs", ours) != ours


def test_a_port_is_kept_after_the_process_that_picked_it_has_ended(tmp_path):
    first = pick_in_another_process(tmp_path / "port", 0)

    assert kept_port(tmp_path / "port") == kept_port(tmp_path / "port") == first


def test_a_port_that_has_to_move_is_told(tmp_path, caplog):
    first = kept_port(tmp_path / "port")
    with socket.create_server((LOOPBACK, first)):
        second = kept_port(tmp_path / "port")

    assert f"Port {first} is taken. {tmp_path / 'port'} now names {second}." in caplog.text


def test_an_emptied_port_file_gets_a_new_port(tmp_path):
    (tmp_path / "port").touch()

    assert kept_port(tmp_path / "port") == int((tmp_path / "port").read_text())
