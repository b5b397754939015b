import click
import pytest

from pageline.cli.outputs import check_outputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/scan.pdf", "b/scan.pdf"], "would both be written"),
        (["scan", "scan.words"], "would both be written"),
        (["scan", "scan.pdf"], "would overwrite the input"),
        (["s" * 250], "too long"),
    ],
)
def test_a_run_that_would_lose_a_file_is_refused(tmp_path, names, message):
    with pytest.raises(click.UsageError, match=message):
        check_outputs(touch(tmp_path, *names), tmp_path)


def test_an_output_that_links_to_an_input_is_refused(tmp_path):
    inputs = touch(tmp_path, "in/scan")
    check_outputs(inputs * 2, tmp_path)
    (tmp_path / "scan.pdf").symlink_to(inputs[0])
    with pytest.raises(click.UsageError, match="would overwrite the input"):
        check_outputs(inputs, tmp_path)
