import subprocess
import sys

import pytest

from retrodict import memory


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GB", 4e9), ("4g", 4e9), ("512 MiB", 2**29), ("1.5kB", 1500), (2e9, 2e9), (1e16, 1e16)],
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert memory.as_bytes(text) == size


@pytest.mark.parametrize("text", ["", "lots", "0", "-1GB", "4 GB of it", "1.2.3MB", float("nan")])
def test_a_bad_size_is_named(text):
    with pytest.raises(ValueError, match="such as 4GB"):
        memory.as_bytes(text)


def test_a_refusal_gives_both_sizes_and_the_remedy(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 999_900_000)
    memory.require(9e8, "this")
    said = "^The map needs about 2.5 TB of memory, but 1 GB is available: shrink it.$"
    with pytest.raises(ValueError, match=said):
        memory.require(2.5e12, "the map", "shrink it")


def test_each_control_group_round_the_process_limits_it(tmp_path):
    for folder, limit in [("", "max"), ("job", "1000"), ("job/step", "5000")]:
        group = tmp_path / folder
        group.mkdir(exist_ok=True)
        (group / "memory.max").write_text(limit)
        (group / "memory.current").write_text("700")
        (group / "memory.stat").write_text("anon 500\ninactive_file 150\nactive_file 50\n")
    (tmp_path / "own").write_text("3:cpu:/other\n0::/job/step\n")
    assert list(memory.room_in_groups(tmp_path / "own", tmp_path)) == [4500, 500]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_what_is_available_under_a_limit_can_be_had_and_no_more():
    code = (
        "import resource, mmap; from retrodict.memory import available; "
        "resource.setrlimit(resource.RLIMIT_AS, (300_000_000,) * 2); room = available(); "
        "held = mmap.mmap(-1, room - 5_000_000); print('held'); mmap.mmap(-1, 10_000_000)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("held\n", 1)
