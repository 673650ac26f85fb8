"""A copy out of a container that is ending, with the answers that Podman 5 gives under load."""

import io
import tarfile
from types import SimpleNamespace

import pytest
from docker.errors import APIError, NotFound

from gpumatrix.runtimes.docker.bytecode import Bytecode

NAME = ".gpumatrix-bytecode/opt/venv/lib/python3.11/site-packages/large.cpython-311.pyc"
EXITED = APIError("open /proc/742/ns/mnt: no such file or directory")


def archive():
    packed, member = io.BytesIO(), tarfile.TarInfo(NAME)
    member.size = 2_000_000
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(member, io.BytesIO(b"x" * member.size))
    return packed.getvalue()


def handed_on(answers):
    """The files that the next container gets."""

    def get_archive(path):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return [answer], {}

    given = []
    bytecode = Bytecode("stack", "/opt/venv", "3.11")
    bytecode.take(SimpleNamespace(get_archive=get_archive))
    bytecode.give(SimpleNamespace(put_archive=lambda _, packed: given.append(io.BytesIO(packed))))
    return [name for packed in given for name in tarfile.open(fileobj=packed).getnames()]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path))


@pytest.mark.parametrize("lost", [[], [b""], [b"", b""], [EXITED], [EXITED, b""]])
def test_a_lost_copy_is_made_again(lost):
    assert handed_on(iter([*lost, archive()])) == [f"tmp/{NAME}"]


@pytest.mark.parametrize(
    "answer", [b"", archive()[:1_500_000], NotFound("no folder")], ids=["empty", "cut", "absent"]
)
def test_nothing_is_handed_on_without_a_whole_copy(answer):
    assert handed_on(iter([answer] * 100)) == []
