"""Whatever the program and the machine do: never a hang, a wrong result or a lost finding."""

import json
import signal
import stat
import subprocess

import pytest
from built import call, hardships, line_of, overflow_in, paint_library

FOUND = [overflow_in("count_up")]


@pytest.fixture
def program(nvcc):
    return hardships(nvcc)


@pytest.mark.parametrize(
    ("hardship", "launches"), [("threads", 200), ("fork", 26), ("fork-first", 1), ("exec", 1), ("signals", 25)]
)
def test_hardship(run, program, hardship, launches):
    run(program, hardship, "100").assert_clean()
    outcome = run(program, hardship, "101")
    assert (outcome.places(), outcome.stdout, outcome.summary["launches"]) == (FOUND, "ok\n", launches)


def test_library_is_closed_and_opened_again(run, nvcc, program):
    run(program, "dlclose", "100", paint_library(nvcc)).assert_clean()
    outcome = run(program, "dlclose", "128", paint_library(nvcc))
    assert (outcome.places(), outcome.stdout) == ([("out-of-bounds", line_of("paint.cu", "the access"))], "ok\n" * 4)


def test_exit_in_the_middle_of_a_kernel(run, program):
    assert run(program, "exit", "100").findings == []
    outcome = run(program, "exit", "101")
    assert (outcome.places(), outcome.status) == ([overflow_in("linger")], 3)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signal_to_cuwhy_ends_the_program_and_the_report_follows(cuwhy, device, program, ending):
    command = ["env", "--default-signal", cuwhy, "run", "--device", device, program, "pause", "101"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        assert running.stdout.readline() == "waiting\n"
        running.send_signal(ending)
        text = running.communicate(timeout=60)[1]
    assert "error[out-of-bounds]" in text
    assert f"ended by {ending.name}" in text
    assert running.returncode == 128 + ending


def with_mount(options, folder, script, *arguments):
    """Runs the script with a file system of its own on the folder."""
    folder.mkdir()
    if call("unshare", "-rm", "mount", "-t", "tmpfs", "none", folder).returncode != 0:
        pytest.skip("needs mount namespaces")
    script = f'mount -t tmpfs -o {options} none "$0" && export HOME="$0" TMPDIR="$0" XDG_CACHE_HOME= && {script}'
    return call("unshare", "-rm", "sh", "-c", script, folder, *arguments)


@pytest.mark.parametrize("size", ["8m", "4k"])
def test_full_disk(cuwhy, device, program, tmp_path, size):
    script = '"$1" run --device "$2" "$3" full-disk 101 "$0/ballast"'
    done = with_mount(f"size={size}", tmp_path / "disk", script, cuwhy, device, program)
    assert (done.returncode, done.stdout) == (1, "ok\n"), done.stderr
    assert "writes past the end of `values`" in done.stderr


@pytest.mark.parametrize("option", ["--json", "--log-file", "--html"])
def test_report_that_cannot_be_written_is_printed(cuwhy, device, program, option):
    done = call(cuwhy, "run", "--device", device, option, "/dev/full", program, "none", "101")
    assert done.returncode == 2
    assert "error[out-of-bounds]" in done.stderr
    assert "cannot write /dev/full: No space left" in done.stderr


def test_read_only_home(cuwhy, device, program, tmp_path):
    done = with_mount("ro", tmp_path / "home", '"$1" run --device "$2" "$3" none 101', cuwhy, device, program)
    assert (done.returncode, done.stdout) == (1, "ok\n"), done.stderr


def test_missing_home(cuwhy, device, program):
    done = call("env", "-u", "HOME", "-u", "XDG_CACHE_HOME", cuwhy, "run", "--device", device, program, "none", "101")
    assert (done.returncode, done.stdout) == (1, "ok\n"), done.stderr


def test_runs_sharing_a_cache(cuwhy, device, program, tmp_path):
    script = 'for n in 100 101 102 103; do "$0" run --device "$1" --json $n.json "$2" two-kernels $n & done; wait'
    call("sh", "-c", script, cuwhy, device, program, cwd=tmp_path, environment={"XDG_CACHE_HOME": tmp_path})
    for excess in range(4):
        report = json.loads((tmp_path / f"{100 + excess}.json").read_text())
        assert [finding["count"] for finding in report["findings"]] == [excess] * (2 if excess else 0)
        assert report["summary"]["unchecked_launches"] == 0


def test_cache_and_channel_are_private_and_the_channel_is_removed(run, program, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    script = 'umask 0; "$0" none 100; stat -c %a "$TMPDIR"/*'
    assert run("sh", "-c", script, program, environment={"TMPDIR": str(temporary)}).stdout == "ok\n700\n"
    assert stat.S_IMODE((tmp_path / "cache" / "cuwhy").stat().st_mode) == 0o700
    assert list(temporary.iterdir()) == []


def test_channel_is_bounded_and_says_so(run, program):
    outcome = run("sh", "-c", 'truncate -s 256M "$CUWHY_RUN/facts"; "$0" none 101', program)
    assert outcome.status == 2
    assert "could not be written" in outcome.stderr


def test_program_built_with_address_sanitizer(run, nvcc):
    program = hardships(nvcc, "-Xcompiler", "-fsanitize=address")
    run(program, "threads", "100").assert_clean()
    outcome = run(program, "none", "101")
    assert (outcome.places(), outcome.status) == (FOUND, 1), outcome.stderr
    assert "Sanitizer" not in outcome.stderr
