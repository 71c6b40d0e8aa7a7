"""`cuwhy report`, its formats, and suppressions. The files in samples/ must open in every later release."""

import html.parser
import json
import os
import pathlib
import shutil

import pytest
from built import ROOT, call, hardships, overflow_in, paint_library

SAMPLES = pathlib.Path(__file__).resolve().parent / "samples"
SAMPLE = SAMPLES / "report-1.json"
HOSTILE = "</pre><script>alert(1)</script><img src=x>\"' &amp; \x1b[31m {0} [a](1)"


@pytest.fixture
def merge(cuwhy, tmp_path):
    """merge(*arguments) gives what `cuwhy report` did, and its JSON."""

    def run_report(*arguments):
        done = call(cuwhy, "report", *arguments, "--json", "merged.json", cwd=tmp_path)
        merged = tmp_path / "merged.json"
        return done, json.loads(merged.read_text()) if merged.exists() else None

    return run_report


def save(path, findings, **summary):
    path.write_text(json.dumps({"schema": 1, "findings": findings, "summary": {"launches": 1, **summary}}))
    return path


def test_stored_report_opens_and_loses_nothing(merge):
    done, merged = merge(SAMPLE)
    assert (done.returncode, merged) == (1, json.loads(SAMPLE.read_text()))
    assert "8 |   blurred[y * width + x]" in done.stderr


def test_report_shows_what_the_run_showed(run, nvcc, merge, tmp_path):
    outcome = run(nvcc(ROOT / "examples/blur.cu", "-g", "-lineinfo"))
    done, merged = merge(tmp_path / "report.json")
    assert (done.stderr, merged) == (outcome.stderr[:-1] + "; from 1 report\n", outcome.report)


def test_ten_thousand_ranks(merge, tmp_path):
    (folder := tmp_path / "ranks").mkdir()
    site = {"kind": "invalid-copy", "file": "a.cu", "line": 3, "count": 2}
    for rank in range(10_000):
        findings = [site | {"message": f"{rank} bytes too many", "ranks": [rank]}] if rank not in (0, 7) else []
        save(folder / f"{rank ^ 5}.json", findings, ranks=[rank], device="gpu")
    done, merged = merge(*(path.relative_to(tmp_path) for path in folder.iterdir()))
    assert [(one["message"], one["count"]) for one in merged["findings"]] == [("1 bytes too many", 2 * 9998)]
    assert "on ranks 1-6, 8-9999;" in done.stderr
    assert "1 error in 10,000 launches of ranks 0-9999 on the GPU" in done.stderr


def test_sites_stay_apart(merge, tmp_path):
    site = {"kind": "out-of-bounds", "file": "a.cu", "line": 3, "message": "`a`"}
    others = [site | other for other in ({"line": 4}, {"message": "`b`"}, {"kernel": "k"}, {"kind": "leak"})]
    _, merged = merge(save(tmp_path / "1.json", [site, site]), save(tmp_path / "2.json", [*others, site]))
    assert [finding["count"] for finding in merged["findings"]] == [2, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"schema": 1, "findings": [{"kind": "le', "cut short"),
        (b"[1, 2]", "not a report"),
        (b'{"schema": 2, "findings": []}', "newer cuwhy"),
        (b'{"schema": 1, "findings": [{"kind": "leak", "line": -4}]}', "findings: line: must be a whole number"),
        pytest.param(b"[" * 1_000_000, "deeper than 32", id="deep"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_bad_report_is_named_and_the_others_are_kept(merge, tmp_path, content, words):
    (tmp_path / "bad.json").write_bytes(content)
    done, merged = merge("bad.json", SAMPLE)
    assert (done.returncode, len(merged["findings"])) == (2, 3)
    assert words in merged["obstacles"][0]["message"]


@pytest.fixture
def hostile(tmp_path):
    place = {"file": HOSTILE, "line": 1, "function": HOSTILE}
    finding = dict.fromkeys(["kind", "message", "kernel", "source", "help"], HOSTILE) | place
    finding |= {
        "notes": [HOSTILE],
        "related": [place | {"role": HOSTILE}],
        "cause": {"kind": HOSTILE, "message": HOSTILE},
    }
    unchecked = [{"kernel": HOSTILE, "reason": HOSTILE}]
    return save(tmp_path / "hostile.json", [finding], device="cpu", gpu=HOSTILE, unchecked=unchecked)


def test_names_stay_text_in_the_terminal(merge, hostile):
    assert "\x1b" not in merge(hostile, "--gen-suppressions")[0].stderr


def test_sarif(merge, hostile, tmp_path):
    merge(SAMPLE, hostile, "missing.json", "--sarif", "out.sarif")
    log = json.loads((tmp_path / "out.sarif").read_text())
    (run,) = log["runs"]
    first, last = run["results"][0], run["results"][-1]
    assert (log["version"], first["ruleId"], first["level"]) == ("2.1.0", "out-of-bounds", "error")
    where = first["locations"][0]["physicalLocation"]
    assert (where["artifactLocation"]["uri"], where["region"]["startLine"]) == ("examples/blur.cu", 8)
    assert [run["tool"]["driver"]["rules"][one["ruleIndex"]]["id"] for one in run["results"]] == [
        one["ruleId"] for one in run["results"]
    ]
    assert "{{0}} [a] (1)" in last["message"]["text"]
    assert last["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].startswith("%3C/pre%3E")
    assert run["invocations"][0]["executionSuccessful"] is False
    # OASIS's sarif-schema-2.1.0.json, which no package carries.
    if schema := os.environ.get("SARIF_SCHEMA"):
        import jsonschema

        jsonschema.validate(
            log, json.loads(pathlib.Path(schema).read_text()), format_checker=jsonschema.FormatChecker()
        )


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_page_in_a_browser(merge, hostile, tmp_path):
    merge(SAMPLE, hostile, "--html", "page.html")
    browser = ("chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom")
    page = Page(call(*browser, f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()).stdout)
    tags = [tag for tag, _ in page.elements]
    assert (tags.count("article"), {"script", "img", "link"} & set(tags)) == (4, set())
    assert all(attributes.get("href", "#")[0] == "#" for _, attributes in page.elements)
    assert page.text.count(HOSTILE.replace("\x1b", "\\x1b")) == 15
    assert "if (x >= width || y >= height) return;" in page.text
    assert "cudaMalloc(&image, bytes);" in page.text
    last_row = {"class": "bad", "x": "0.0", "y": "257.0", "width": "480.0", "height": "3.0"}
    assert ("rect", last_row) in page.elements


def test_page_draws_the_map_and_the_array(merge, tmp_path):
    layout = {"bytes": 400, "spans": [{"state": "raced", "begin": 100, "end": 200}]}
    finding = {"kind": "data-race", "map": ["[##...]!  <b>"], "layout": layout}
    merge(save(tmp_path / "one.json", [finding]), "--html", "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert [attributes["class"] for tag, attributes in page.elements if tag == "i"] == ["good", "missed", "bad"]
    assert "[##...]!  <b>" in page.text
    assert ("rect", {"class": "raced", "x": "120.0", "y": "0.0", "width": "120.0", "height": "36.0"}) in page.elements


def test_check_names_line_ends_that_hide_the_code(cuwhy):
    lines = ["// empty", ".version 8.0", ".target sm_80", ".address_size 64", ""]
    assert "end in CR alone" in call(cuwhy, "check", "-", input="\r".join(lines)).stderr
    assert call(cuwhy, "check", "-", input="\r\n".join(lines)).returncode == 0


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


ALL = ["out-of-bounds", "use-after-free", "leak"]


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("kind=leak", ALL[:2]),
        ("kernel=bl*", ALL[1:]),
        ("file=stale_pointer.cu", [ALL[0], ALL[2]]),
        ("file=pointer.cu", ALL),
        ("file=examples\\blur.cu line=8", ALL[1:]),
        ("file=examples/* line=7", ALL),
        ("kind=leak kernel=blur", ALL),
        ("library=stale_pointer", [ALL[0], ALL[2]]),
        ("  Kind = 'leak'  # known", ALL[:2]),
    ],
)
def test_suppression(merge, tmp_path, line, left):
    (tmp_path / "known").write_text(line)
    done, merged = merge(SAMPLE, "--suppressions", "known")
    assert (kinds(merged), merged["summary"].get("suppressed", 0)) == (left, 3 - len(left))
    assert ("the suppression at known:1 is unused" in done.stderr) == (left == ALL)


@pytest.mark.parametrize(("start", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"", b" \t\r")])
def test_stored_suppressions_open_as_editors_save_them(merge, tmp_path, start, newline):
    (tmp_path / "known").write_bytes(start + (SAMPLES / "suppressions-1.txt").read_bytes().replace(b"\n", newline))
    done, merged = merge(SAMPLE, "--suppressions", "known")
    assert (done.returncode, kinds(merged), merged["summary"]["unused_suppressions"]) == (0, [], ["known:9"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version=2", "known:1: this cuwhy reads version 1"),
        (b"\nkernal=blur", "known:2: expected kind="),
        (b"kind=leak kind=api-error", "given twice"),
        (b"kind=", "has no value"),
        (b'kernel="blur', "quote is not closed"),
        ("kernel=“blur”".encode(), "curly quote"),
        ("kind=leak".encode("utf-16"), "UTF-16"),
        pytest.param(b"#" * (2 << 20), "limit of 1 MB", id="large"),
    ],
)
def test_bad_suppressions_are_refused(merge, tmp_path, content, words):
    (tmp_path / "known").write_bytes(content)
    done, _ = merge(SAMPLE, "--suppressions", "known")
    assert done.returncode == 2
    assert words in done.stderr


def test_generated_suppressions_silence_just_their_findings(run, nvcc, tmp_path):
    program, known = hardships(nvcc), tmp_path / "known"
    options = [f"--gen-suppressions={known}"]
    run(program, "none", "101", options=options)
    outcome = run(program, "two-kernels", "101", options=[*options, "--suppressions", known])
    assert outcome.places() == [overflow_in("clear")]
    run(program, "two-kernels", "101", options=["--suppressions", known]).assert_clean()
    assert known.read_text().count("kind=") == 2


def test_generated_suppressions_hold_any_name_and_overwrite_nothing(merge, hostile):
    merge(hostile, "--gen-suppressions=known")
    assert merge(hostile, "--suppressions=known")[1]["findings"] == []
    before = hostile.read_text()
    assert merge(SAMPLE, f"--gen-suppressions={hostile}")[0].returncode == 2
    assert hostile.read_text() == before


def test_suppression_by_library(run, nvcc, tmp_path):
    library = shutil.copy(paint_library(nvcc), tmp_path / "libpaint.so.2")
    (tmp_path / "known").write_text("library=libpaint.so")
    options = ["--suppressions", tmp_path / "known"]
    run(hardships(nvcc), "dlclose", "128", library, options=options).assert_clean()
    assert run(hardships(nvcc), "none", "128", options=options).status == 1
