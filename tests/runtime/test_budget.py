"""The memory that is free in a container, on mock files laid out as Linux does."""

from types import SimpleNamespace

import pytest

from toolkit.runtime import budget

GB = 10**9


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files under a mock root, on a machine with 64 GB free."""
    monkeypatch.setattr(budget, "_ROOT", tmp_path)
    monkeypatch.setattr(budget.psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))

    def write(folder, files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / folder / name).write_text(f"{text}\n")

    return write


def version_2(limit, usage, cache=0):
    statistics = f"anon {usage - cache}\nactive_file {cache // 4}\ninactive_file {cache * 3 // 4}"
    return {"memory.max": limit, "memory.current": usage, "memory.stat": statistics}


def version_1(limit, usage, cache=0):
    statistics = f"inactive_file 0\ntotal_active_file 0\ntotal_inactive_file {cache}"
    files = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": usage}
    return files | {"memory.stat": statistics}


def assert_free(gigabytes):
    budget.check_memory("This", gigabytes * GB, "")
    with pytest.raises(MemoryError, match=f"and {gigabytes:.1f} GB are free"):
        budget.check_memory("This", (gigabytes + 0.2) * GB, "")


def test_without_control_groups_the_machine_decides(write):
    assert_free(64)


@pytest.mark.parametrize(
    ("files", "free"),
    [
        (version_2(4 * GB, GB), 3),
        (version_2(4 * GB, 4 * GB, cache=2 * GB), 2),
        (version_2(4 * GB, 5 * GB), 0),
        (version_2("max", GB), 64),
        (version_2(100 * GB, GB), 64),
        ({}, 64),
    ],
)
def test_a_container_of_version_2(write, files, free):
    write("proc/self", {"cgroup": "0::/"})
    write("sys/fs/cgroup", files)
    assert_free(free)


@pytest.mark.parametrize(("limit", "free"), [(4 * GB, 3), (9223372036854771712, 64)])
def test_a_container_of_version_1_sees_its_own_group_as_the_root(write, limit, free):
    write("proc/self", {"cgroup": "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/"})
    write("sys/fs/cgroup/memory", version_1(limit, 3 * GB, cache=2 * GB))
    assert_free(free)


@pytest.mark.parametrize(("used_by_class", "free"), [(2 * GB, 3), (15 * GB, 1)])
def test_the_tightest_of_a_users_limit_and_those_above_it_counts(write, used_by_class, free):
    write("proc/self", {"cgroup": "0::/class.slice/jupyter-ann.service"})
    write("sys/fs/cgroup/class.slice", version_2(16 * GB, used_by_class))
    write("sys/fs/cgroup/class.slice/jupyter-ann.service", version_2(4 * GB, GB))
    write("sys/fs/cgroup/class.slice/jupyter-bob.service", version_2(GB, GB))
    assert_free(free)
