"""`cuwhy check` as a command, and a small slice of its comparison with ptxas."""

import json
import pathlib
import re
import subprocess
import sys

import pytest

TESTS = pathlib.Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "ptx"))

import corpus  # noqa: E402
import differential  # noqa: E402
import judges  # noqa: E402
import table_sweep  # noqa: E402

VALID = corpus.SOURCES / "by_hand.ptx"
MARKED = sorted((TESTS / "ptx" / "rejected").glob("*.ptx"))


@pytest.fixture
def check(cuwhy):
    return lambda *words, text=None: subprocess.run(
        [cuwhy, "check", *words], input=text, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return corpus.make(tmp_path_factory.mktemp("corpus"), corpus.QUICK)


@pytest.mark.parametrize("path", MARKED, ids=lambda path: path.stem)
def test_only_error_is_on_the_marked_line(cuwhy, path):
    marked = [number for number, line in enumerate(path.read_text().splitlines(), 1) if "<- here" in line]
    assert list(judges.cuwhy(cuwhy, path).errors) == marked


def test_many_files_and_standard_input(check, tmp_path):
    done = check(
        VALID, "-", "--json", tmp_path / "report.json", text=VALID.read_text().replace("lane, %tid", "lame, %tid")
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert (done.returncode, report["summary"]) == (1, {"modules": 2})
    assert [(finding["file"], finding["help"]) for finding in report["findings"]] == [
        ("<stdin>", "did you mean `lane`?")
    ]


def test_ptx_inside_a_binary(check, nvcc):
    fatbin = nvcc(corpus.SOURCES / "language.cu", "-fatbin", "-arch=sm_80", suffix=".fatbin")
    assert check(fatbin).stderr == "cuwhy: no findings in 1 PTX module\n"
    assert "version-too-new" in check(fatbin, "--driver", "470").stderr


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["missing.ptx"], "missing.ptx"),
        (["/bin/sh"], "holds no PTX"),
        ([VALID, "--gpu", "h1000"], "h100"),
        ([VALID, "--driver", "new"], "unknown driver"),
    ],
)
def test_what_cannot_be_checked_is_status_2(check, words, says):
    done = check(*words)
    assert (done.returncode, says in done.stderr) == (2, True), done.stderr


def test_every_kind_is_explained_and_documented(cuwhy):
    sources = "".join(path.read_text() for path in (TESTS.parent / "src/ptx").rglob("*.cpp"))
    kinds = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', sources)) - {"ptx-limit"}
    manual = (TESTS.parent / "docs/ptx.md").read_text()
    assert "operand-width" in kinds
    assert [kind for kind in kinds if f"`{kind}`" not in manual] == []
    assert [kind for kind in kinds if subprocess.run([cuwhy, "explain", kind], capture_output=True).returncode] == []


def test_compilers_output_draws_no_finding(check, compiled):
    assert check(*compiled).stderr == f"cuwhy: no findings in {len(compiled)} PTX modules\n"


def test_what_is_printed_is_stable_and_assembles(cuwhy, compiled, tmp_path):
    reprint, printed = cuwhy.parent / "tests/unit/ptx/ptx_reprint", tmp_path / "printed.ptx"
    for path in compiled:
        printed.write_bytes(subprocess.check_output([reprint, path]))
        assert subprocess.check_output([reprint, printed]) == printed.read_bytes()
        assert judges.ptxas(printed).accepted, path


def test_mutants_are_judged_as_ptxas_judges_them(cuwhy, compiled):
    results = differential.Trial(cuwhy, compiled, seed=1).run(count=400, multiple=40)
    least = {"accepted": 1, "rejected": 0.99, "placed": 0.98, "complete": 0.95}
    assert {name: results[name] for name, share in least.items() if results[name][0] < share * results[name][1]} == {}


@pytest.mark.parametrize("dialect", ["9.0/sm_100a", "8.5/sm_90a", "8.7/sm_120a", "6.5/sm_75"])
def test_table_refuses_nothing_of_its_own_that_ptxas_takes(cuwhy, tmp_path, dialect):
    lines = table_sweep.instructions(cuwhy.parent, seed=1, count=2, mutants=0)
    found = list(table_sweep.disagreements(cuwhy, dialect, lines, tmp_path / "sweep.ptx"))
    assert [(line, ours) for line, _, ours in found if ours] == []
    assert len(found) < len(lines) / 50
