"""What stands beside a framework is made for its release, unless the user chooses otherwise."""

import pytest

from indexes import serving
from small_index import lock, publish


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """As on PyPI, torchaudio and torchcodec do not say which torch they are for."""
    root = tmp_path_factory.mktemp("site")
    index = root / "simple"
    for name, releases in {
        "numpy": ["2.2.6"],
        "setuptools": ["80.0"],
        "sympy": ["1.13.1", "1.14.0"],
        "triton": ["3.4.0", "3.5.1", "3.6.0"],
        "torchaudio": ["2.8.0", "2.9.1", "2.11.0"],
        "torchcodec": ["0.7.0", "0.9.1", "0.16.0"],
    }.items():
        for release in releases:
            publish(index, name, release)
    for torch, triton in (("2.8.0", "3.4.0"), ("2.9.1", "3.5.1"), ("2.13.0", "3.6.0")):
        publish(index, "torch", torch, f"triton=={triton}; os_name == 'posix'", "sympy==1.13.1")
    publish(index, "speech", "1.0", "torchaudio")
    return root


@pytest.fixture
def indexed(project, site):
    with serving(site) as url:
        project.env["UV_DEFAULT_INDEX"] = f"{url}/simple"
        yield project


def versions(cell, *names):
    return tuple(cell["resolved"][name] for name in names)


def test_an_unpinned_companion_is_the_one_for_the_framework(indexed):
    indexed.write("torch==2.9.1\nspeech\ntorchcodec", "loose.txt")
    indexed.write("torch==2.8.0\ntorchaudio==2.8.0\ntorchcodec==0.7.0", "pinned.txt")
    expected = {
        "version: 2.9, packages: {torchaudio: latest, torchcodec: latest}": ("2.9.1", "0.9.1"),
        "version: 2.13, packages: {speech: latest, torchcodec: latest}": ("2.11.0", "0.16.0"),
        "from: loose.txt": ("2.9.1", "0.9.1"),
        "from: pinned.txt, version: 2.9": ("2.9.1", "0.9.1"),
        "from: loose.txt, packages: {torchaudio: 2.11.0}": ("2.11.0", "0.9.1"),
    }
    cells = lock(indexed, *(f"torch, {each}" for each in expected))
    assert [versions(cell, "torchaudio", "torchcodec") for cell in cells] == [*expected.values()]


def test_any_pin_of_the_framework_can_be_overridden(indexed):
    indexed.write("torch==2.9.1", "requirements.txt")
    expected = {
        "version: 2.9, packages: {triton: 3.6}": ("3.6.0", "1.13.1"),
        "version: 2.9, packages: {triton: latest, sympy: 1.14}": ("3.5.1", "1.14.0"),
        "from: requirements.txt, packages: {triton: '<3.5'}": ("3.4.0", "1.13.1"),
    }
    cells = lock(indexed, *(f"torch, {each}" for each in expected))
    assert [versions(cell, "triton", "sympy") for cell in cells] == [*expected.values()]


def test_a_companion_follows_when_the_file_moves_to_another_release(indexed):
    found = []
    for release in ("2.8.0", "2.9.1"):
        indexed.write(f"torch=={release}\ntorchcodec", "requirements.txt")
        found += versions(*lock(indexed, "torch, from: requirements.txt"), "torchcodec")
    assert found == ["0.7.0", "0.9.1"]
