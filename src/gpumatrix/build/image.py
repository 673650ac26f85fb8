"""Builds a stack's image, a step at a time, and sends the engine only the steps that it lacks."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import jinja2
from docker.models.images import Image

from gpumatrix import archive, storage
from gpumatrix.build import layers, pythons
from gpumatrix.diagnosis.logs import fold
from gpumatrix.engine import LABEL, REPOSITORY, Engine, doing
from gpumatrix.errors import Unavailable
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Lock, requirements
from gpumatrix.matrix.model import Stack

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)

Files = Callable[[], AbstractContextManager[Iterable[archive.Member]]]


@dataclass(frozen=True)
class BuiltImage:
    tag: str
    image: Image
    dockerfile: Path


def build_image(engine: Engine, stack: Stack, lock: Lock, source: uv.Source) -> BuiltImage:
    base = engine.image(stack.base)
    survey = pythons.survey(engine, base, stack.python)
    if not (glibc := re.search(r"^libc .*?(?:glibc|version) (2\.\d+)", survey, re.M)):
        raise Unavailable(f"The base image {stack.base} lacks glibc, which GPU wheels need.")

    text, image = _foundation(engine, stack, base, survey)
    # Below, tags follow from content alone; apt's result is only known by the id that it gave.
    key, parent = str(image.id), str(image.id)
    *lower, top = layers.split(lock)
    for layer in (*lower, top):
        step = _TEMPLATES.get_template("layer.Dockerfile").render(layer=layer, prefix=layers.PREFIX)
        key = storage.digest(key, step, requirements(layer.pins))
        tag = f"{REPOSITORY}:{stack.framework if layer is top else f'layer-{layer.name}'}-{key}"

        def files(layer: layers.Layer = layer) -> AbstractContextManager[Iterable[archive.Member]]:
            return _unpacked(layer, stack.python, glibc[1], source)

        image = _ensure(engine, tag, f"FROM {parent}\n{step}", files)
        text, parent = text + step, str(image.id)

    dockerfile = storage.cache("dockerfiles") / f"{tag.partition(':')[2]}.Dockerfile"
    if not dockerfile.exists():
        storage.write_atomically(dockerfile, text)
    return BuiltImage(tag, image, dockerfile)


def _foundation(engine: Engine, stack: Stack, base: Image, survey: str) -> tuple[str, Image]:
    """The base image with the system packages and an empty venv, and the text that made it."""
    own = [p.executable for p in pythons.described(survey) if p.version == stack.python]
    text = _TEMPLATES.get_template("foundation.Dockerfile").render(
        base=stack.base,
        label=LABEL,
        user=base.attrs["Config"].get("User"),
        system_packages=stack.system_packages,
        copies_python=not own,
        python=own[0] if own else f"/opt/python/bin/python{stack.python}",
        prefix=layers.PREFIX,
    )

    def files() -> AbstractContextManager[Iterable[archive.Member]]:
        supplied = () if own else archive.members_of(pythons.standalone(stack.python), "python")
        return nullcontext(supplied)

    tag = f"{REPOSITORY}:layer-foundation-{storage.digest(base.id, text)}"
    network = "host" if stack.system_packages else "none"
    return text, _ensure(engine, tag, text, files, network)


@contextmanager
def _unpacked(
    layer: layers.Layer, python: str, glibc: str, source: uv.Source
) -> Iterator[Iterable[archive.Member]]:
    with tempfile.TemporaryDirectory(dir=storage.cache("tmp")) as folder:
        target = [f"--prefix={folder}", *uv.for_platform(python, glibc)]
        uv.install(requirements(layer.pins), source, target)
        yield layers.relocated(Path(folder), layer, python)


def _ensure(
    engine: Engine, tag: str, dockerfile: str, files: Files, network: str = "none"
) -> Image:
    with storage.exclusive(tag):
        if found := engine.find_image(tag):
            return found
        with files() as members, doing(f"build {tag}"):
            context = archive.stream([archive.Member("Dockerfile", dockerfile.encode()), *members])
            log = ""
            for event in engine.client.api.build(
                fileobj=context,  # type: ignore[arg-type]
                custom_context=True,
                tag=tag,
                network_mode=network,
                use_config_proxy=network != "none",
                forcerm=True,
                decode=True,
                timeout=engine.client.api.timeout,
            ):
                log += event.get("stream", "")
                if "error" in event:
                    # apt's own complaint says more than its exit code.
                    said = re.findall(r"^E: (.*)", "\n".join(fold(log)), re.M) or [event["error"]]
                    raise Unavailable(f"The image did not build: {said[0].strip()}", log)
        if not (built := engine.find_image(tag)):
            raise Unavailable(f"Docker ended the build of {tag} without an image.", log)
        return built
