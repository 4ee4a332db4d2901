"""The disk cache, and the faults that must cost it only time."""

import os
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import run_python

import cudapy as cp

pytestmark = pytest.mark.once

SOURCE = "def store(x):\n    x[0] = {}\n"
PROGRAM = f"""
    import cudapy as cp
    def run():
        x = [0]
        cp.compile_source({SOURCE.format(42)!r}, "store")(1)(x)
        print(x[0], cp.cache_info().hits)
"""
# Writes beyond this size fail, as they do on a full disk, or kill the process if it leaves the signal on.
SMALL_FILES = """
    import resource, signal
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAPY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDAPY_CACHE", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def run(folder, device, tmp_path):
    def in_new_process(prologue=""):
        env = {"CUDAPY_DEVICE": device, "CUDA_CACHE_DISABLE": 1, "PYTHONDONTWRITEBYTECODE": 1}
        return run_python(PROGRAM + prologue + "\n    run()", tempfile.mkdtemp(dir=tmp_path), env)

    return in_new_process


def look_ups(value=42):
    """The hits and misses of a newly made kernel, whose result must be right."""
    before, x = cp.cache_info(), [0]
    cp.compile_source(SOURCE.format(value), "store")(1)(x)
    assert x == [value]
    return cp.cache_info().hits - before.hits, cp.cache_info().misses - before.misses


def test_a_second_process_hits(run, folder):
    assert [run().stdout, run().stdout] == ["42 0\n", "42 1\n"]
    assert folder.stat().st_mode & 0o777 == 0o700


def test_clearing_spares_other_files(folder):
    assert [look_ups(), look_ups(), look_ups(43)] == [(0, 1), (1, 0), (0, 1)]
    (folder / "notes.txt").write_text("mine")
    assert cp.cache_info().entries == 2
    cp.clear_cache()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_it_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("CUDAPY_CACHE", "0")
    assert (look_ups(), folder.exists()) == ((0, 0), False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b"format 1", b"format 0"),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    look_ups()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [look_ups(), look_ups()] == [(0, 1), (1, 0)]


def test_an_entry_under_another_name_is_a_miss(folder):
    look_ups(1)
    (first,) = folder.iterdir()
    look_ups(2)
    first.replace(next(path for path in folder.iterdir() if path != first))
    assert look_ups(2) == (0, 1)


def test_a_file_in_the_place_of_the_folder(folder):
    folder.write_text("")
    assert [look_ups(), look_ups()] == [(0, 1), (0, 1)]


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_not_trusted(run, folder, mode):
    run()
    folder.chmod(mode)
    process = run()
    assert (process.stdout, "other users can write" in process.stderr) == ("42 0\n", True)
    assert "chmod" in cp.cache_info().problem


def test_an_entry_that_others_can_write_is_not_trusted(folder):
    look_ups()
    next(folder.iterdir()).chmod(0o666)
    assert look_ups() == (0, 1)


def test_another_users_folder_is_neither_read_nor_written(run, folder):
    run()
    try:
        os.chown(folder, os.geteuid() + 1, -1)
    except OSError:
        pytest.skip("only root can give a folder away")
    (entry,) = folder.iterdir()
    assert run().stdout == "42 0\n"
    entry.unlink()
    assert (run().stdout, list(folder.iterdir())) == ("42 0\n", [])


@pytest.mark.parametrize("replace", [os.symlink, lambda _real, path: os.mkfifo(path)], ids=["link", "pipe"])
def test_an_entry_that_is_not_a_plain_file_is_a_miss(folder, tmp_path, replace):
    look_ups()
    (entry,) = folder.iterdir()
    replace(entry.rename(tmp_path / "elsewhere"), entry)
    assert [look_ups(), look_ups()] == [(0, 1), (1, 0)]


def test_a_size_that_is_not_a_positive_number_is_named(run, monkeypatch):
    monkeypatch.setenv("CUDAPY_CACHE_MB", "2GB")
    process = run()
    assert (process.stdout, "CUDAPY_CACHE_MB=2GB is not" in process.stderr) == ("42 0\n", True)


def test_its_size_is_bounded(folder, monkeypatch):
    monkeypatch.setenv("CUDAPY_CACHE_MB", "0.02")
    for value in range(12):
        look_ups(value)
    assert 0 < cp.cache_info().entries <= 5


def test_a_full_disk(run, folder):
    assert run(SMALL_FILES).stdout == "42 0\n"
    assert list(folder.iterdir()) == []


def test_a_process_killed_while_it_writes(run, folder):
    assert (
        run(SMALL_FILES + "    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)").returncode == -signal.SIGXFSZ
    )
    assert (len(list(folder.iterdir())), cp.cache_info().entries) == (1, 0)
    assert [run().stdout, run().stdout] == ["42 0\n", "42 1\n"]
    cp.clear_cache()
    assert list(folder.iterdir()) == []


def test_eight_threads_compile_once(folder, device):
    store, start = cp.compile_source(SOURCE.format(42), "store"), threading.Barrier(8)

    def work(x):
        with cp.on(device):
            start.wait()
            store(1)(x)
        return x

    before = cp.cache_info()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [[0] for _ in range(8)])) == [[42]] * 8
    assert (cp.cache_info().hits, cp.cache_info().misses) == (before.hits, before.misses + 1)


def test_eight_processes_on_one_cache(run, folder):
    with ThreadPoolExecutor(8) as pool:
        processes = list(pool.map(run, [""] * 8))
    assert {(process.stdout.split()[0], process.stderr) for process in processes} == {("42", "")}
    assert len(list(folder.iterdir())) == 1
