"""The files of known faults, and their loader."""

import ast
import re
from pathlib import Path

import pytest

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.probes import faults

FILE = '''"""Sums are
off by one.

operations: [sum]
trigger: Any sum.
workaround: Subtract one.
needs: {version: 2.10}
found_by: hunt
matches: ["^wrong: .*axis=1"]
"""

def reproduce(device, workaround):
    assert workaround
'''


def read(folder, text):
    file = folder / "torch" / "sum_off_by_one.py"
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    return faults.read(file)


@pytest.mark.parametrize("fault", faults.catalogue().values(), ids=lambda fault: fault.id)
def test_each_stands_alone_and_is_described_in_sentences(fault):
    module = ast.parse(fault.code, feature_version=(3, 8))
    (function,) = (node for node in module.body if getattr(node, "name", "") == "reproduce")
    assert [argument.arg for argument in function.args.args] == ["device", "workaround"]
    assert any(getattr(node, "id", "") == "workaround" for node in ast.walk(function))
    assert not re.search(r"gpumatrix|^from \.", fault.code, re.M)
    assert fault.framework in FRAMEWORKS
    assert all(text.endswith(".") for text in (fault.title, fault.trigger, fault.workaround))
    assert fault.source.startswith("https://") if fault.source else fault.found_by != "report"


@pytest.mark.filterwarnings("error")
def test_each_is_read_without_a_warning():
    for file in Path(faults.__file__).parent.glob("*/*.py"):
        assert faults.read(file).id in faults.catalogue()


def test_no_two_files_share_an_id():
    assert len(faults.catalogue()) == len(list(Path(faults.__file__).parent.glob("*/*.py")))


def test_a_file_is_read_without_being_run(tmp_path):
    fault = read(tmp_path, FILE + "import a_module_that_is_absent\n")
    assert (fault.id, fault.title) == ("torch-sum-off-by-one", "Sums are off by one.")
    assert (fault.reproducer.since, fault.reproducer.tier) == ("2.10", "full")
    huge = read(tmp_path, FILE.replace("found_by", "huge: 1.5\nfound_by")).reproducer
    assert (huge.tier, huge.memory) == ("stress", 3 << 29)


@pytest.mark.parametrize(
    ("old", "new"),
    [("trigger:", "triger:"), ("[sum]", "[]"), ("hunt", "luck"), (".*", "("), ("Any", "a: b:")],
)
def test_a_mistake_names_its_file(tmp_path, old, new):
    with pytest.raises(ValueError, match=r"sum_off_by_one\.py does not describe a fault"):
        read(tmp_path, FILE.replace(old, new))


def test_its_key_follows_its_code_and_not_its_wording(tmp_path):
    texts = FILE, FILE.replace("Any sum", "Every sum"), FILE.replace("assert", "assert not")
    original, reworded, changed = (read(tmp_path, text).reproducer.key for text in texts)
    assert original == reworded != changed


def test_a_finding_is_known_by_its_framework_operation_and_trigger(tmp_path, monkeypatch):
    fault = read(tmp_path, FILE)
    monkeypatch.setattr(faults, "catalogue", lambda: {fault.id: fault})
    assert faults.known("torch", "sum", "wrong: x.layout=strided, axis=1") == fault.id
    assert faults.known("torch", "sum", "crashed: axis=1") is None
    assert faults.known("torch", "cumsum", "wrong: axis=1") is None
    assert faults.known("cupy", "sum", "wrong: axis=1") is None
