"""Packages that come as source. Their build back end is in their own folder, and needs nothing."""

import shutil
import subprocess
import tarfile

from gpumatrix.util import uv
from support import ROOT

BACKEND = """\
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    facts = {{}}
    exec({first!r}, facts)
    stem, name = "{module}-{version}", "{module}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        wheel.writestr("{module}.py", f"BUILT = {{facts.get('built')!r}}")
        wheel.writestr(f"{{stem}}.dist-info/METADATA", {metadata!r})
        wheel.writestr(f"{{stem}}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{{stem}}.dist-info/RECORD", "")
    return name

build_editable = build_wheel
"""
# As flash-attn's setup.py does, it imports the framework before it says anything.
NEEDS_FRAMEWORK = "import onnxruntime; built = onnxruntime.ANSWER"


def make_source(folder, name, version, *requires, first="built = 'ours'", static=True, tool=""):
    """`first` runs as it is built, and its `built` becomes the module's BUILT."""
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {line}\n" for line in requires)
    module = name.replace("-", "_")
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "back"\nbackend-path = ["."]\n'
    if static:
        pyproject += f'[project]\nname = "{name}"\nversion = "{version}"\n'
        pyproject += f'requires-python = ">=3.11"\ndependencies = {[*requires]}\n'
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text(pyproject + tool)
    (folder / "back.py").write_text(BACKEND.format(**locals()))
    return metadata


def make_sdist(folder, name, version, *requires, **options):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = make_source(folder / stem, name, version, *requires, **options)
    (folder / stem / "PKG-INFO").write_text(metadata)
    with tarfile.open(folder / f"{stem}.tar.gz", "w:gz") as archive:
        archive.add(folder / stem, stem)
    shutil.rmtree(folder / stem)
    return folder / f"{stem}.tar.gz"


def commit(folder, tag=""):
    """Everything in the folder, which becomes a repository if it is none. Gives the commit's id."""
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    steps = ["init -qb main", "add .", "commit -qm change --allow-empty", tag and f"tag {tag}"]
    for step in filter(None, steps):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def run_uv(project, *arguments):
    command = [uv.executable(), "--no-cache", *arguments]
    # nox points this at the tests' own venv, which `uv sync` would empty.
    env = project.env | {"UV_PROJECT_ENVIRONMENT": str(project.folder / ".venv")}
    subprocess.run(command, cwd=project.folder, env=env, check=True, capture_output=True)


def tool(*words):
    """A command that runs a program from PyPI, such as `poetry==2.2.1`."""
    cache = f"--cache-dir={ROOT}/.gpumatrix/test-cache/tools"
    return [uv.executable(), "tool", "run", "--system-certs", cache, *words]


def installed_in(venv):
    """Each package's name and version, as its folder has them."""
    found = (folder.stem.lower() for folder in venv.glob("lib/*/site-packages/*.dist-info"))
    return sorted(name for name in set(found) if not name.startswith("pip-"))
