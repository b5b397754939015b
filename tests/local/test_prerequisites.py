import pytest

from pageline.errors import SetupError
from pageline.local.jars import fetch_jars, jars_folder
from pageline.local.prerequisites import check_prerequisites


@pytest.fixture
def install(tmp_path, monkeypatch):
    """An empty PATH and cache, and a way to put a program there."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def test_all_that_is_missing_is_named_with_its_install_commands(install):
    with pytest.raises(SetupError, match=r"(?s)Java 17.*Maven.*Noto.*apt-get.*brew"):
        check_prerequisites()


@pytest.mark.parametrize("version", ["1.8.0_402", "11.0.22"])
def test_an_old_java_counts_as_missing(install, version):
    install("java", f"echo 'openjdk version \"{version}\"' >&2")

    with pytest.raises(SetupError, match="Java 17"):
        check_prerequisites()


def test_maven_is_not_needed_once_the_jars_are_cached(install):
    install("java", "echo 'openjdk version \"21\"' >&2")
    with pytest.raises(SetupError, match="Maven"):
        check_prerequisites()

    jars_folder().mkdir(parents=True)
    install("fc-list", "echo a font")
    check_prerequisites()


def test_a_failed_download_leaves_no_jars_behind(install):
    install("mvn", "/bin/mkdir jars; echo no route; exit 1")

    with pytest.raises(SetupError, match="no route"):
        fetch_jars()
    assert not jars_folder().exists()
