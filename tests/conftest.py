import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from gpumatrix.engine import Engine
from gpumatrix.errors import Unavailable
from support import ROOT, Project

settings.register_profile(
    "seeded", derandomize=True, max_examples=150, deadline=None, database=None
)
settings.load_profile("seeded")

# Kept between runs, because the frameworks' wheels are large.
os.environ["GPUMATRIX_CACHE"] = str(ROOT / ".gpumatrix" / "test-cache")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def engine():
    try:
        return Engine()
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def base_image(engine, tmp_path_factory):
    """Debian 12 with its Python 3.11. It is made here where that can be, to need no registry."""
    if not shutil.which("mmdebstrap"):
        return engine.image("python:3.11-slim-bookworm").tags[0]
    name = "gpumatrix-test-base:bookworm"
    if not engine.find_image(name):
        tar = tmp_path_factory.mktemp("base") / "base.tar"
        packages = "--include=python3,libstdc++6"
        subprocess.run(["mmdebstrap", "--variant=apt", packages, "bookworm", tar], check=True)
        engine.client.api.import_image_from_file(str(tar), *name.split(":"))
        tar.unlink()
    return name


@pytest.fixture(scope="session")
def venv_of(tmp_path_factory):
    """Builds a real stack, and returns its Python."""

    def build(stack):
        project = Project(tmp_path_factory.mktemp("stack"))
        project.write(f"stacks: [{stack}]")
        return project.cells("build", "--runtime=venv")[0]["venv"] + "/bin/python"

    return build
