import pathlib

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(("name", "kind"), [("blur", "out-of-bounds"), ("stale_pointer", "use-after-free")])
def test_example_shows_its_mistake(run, nvcc, name, kind):
    outcome = run(nvcc(ROOT / "examples" / f"{name}.cu", "-g", "-lineinfo"), cwd=ROOT)
    assert [finding["kind"] for finding in outcome.findings] == [kind]
    if name == "blur":
        assert outcome.stderr.split("\n\n")[0] in (ROOT / "README.md").read_text()
