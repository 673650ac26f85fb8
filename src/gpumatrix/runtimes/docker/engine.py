"""The connection to a Docker engine, and the containers that gpumatrix owns on it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import docker
import docker.errors
import requests
import urllib3
from docker.models.containers import Container
from docker.models.images import Image

from gpumatrix.util import owner, processes
from gpumatrix.util.errors import Unavailable

LABEL = "org.gpumatrix.managed"
REPOSITORY = "gpumatrix"
OWNER = "org.gpumatrix.owner"
# The toolkit's own check would refuse what minor-version compatibility allows.
NO_CHECK = {"NVIDIA_DISABLE_REQUIRE": "true"}
# NVIDIA's images ask for every GPU, and its runtime grants that even where nobody else did.
NO_GPU = NO_CHECK | {"NVIDIA_VISIBLE_DEVICES": "void"}
# Committing a layer of several gigabytes is one silent request.
_PATIENCE = 1800
_FAILURES = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Any failure of the engine inside the block becomes an Unavailable."""
    try:
        yield
    except _FAILURES as error:
        said = getattr(error, "explanation", None) or str(error)
        raise Unavailable(f"Docker could not {what}: {' '.join(str(said).split())}") from error


def short_name(tag: str) -> str:
    """As Docker shows it. Podman puts a registry in front of a name that has none."""
    return re.sub(r"^(localhost|docker\.io/library)/", "", tag)


def variables_of(image: Image) -> dict[str, str]:
    entries = (entry.partition("=") for entry in image.attrs["Config"].get("Env") or [])
    return {name: value for name, _, value in entries}


class Engine:
    def __init__(self, connect: Callable[..., docker.DockerClient] = docker.from_env) -> None:
        with doing("be reached"):
            version = connect(timeout=10).api.api_version
            self.client = connect(timeout=_PATIENCE, version=version, max_pool_size=64)

    def find_image(self, name: str) -> Image | None:
        with doing(f"inspect {name}"), suppress(docker.errors.ImageNotFound):
            return self.client.images.get(name)
        return None

    def image(self, name: str) -> Image:
        """The image, pulled if the engine lacks it."""
        if found := self.find_image(name):
            return found
        with doing(f"pull {name}"):
            return self.client.images.pull(name)

    def size_of(self, image: Image) -> int:
        """Its bytes on disk, with all below it.

        containerd's image store keeps each layer packed and unpacked. `inspect` counts only the
        packed copy there, and the listing both.
        """
        with doing("list images"):
            listed = self.client.api.images(next(iter(image.tags), None), all=not image.tags)
        sizes = (entry["Size"] for entry in listed if entry["Id"] == image.id)
        return int(next(sizes, image.attrs["Size"]))

    def own_tags(self) -> list[str]:
        """Of the images that gpumatrix built, as the engine spells them."""
        with doing("list images"):
            listed = self.client.api.images(REPOSITORY, filters={"label": LABEL})
        tags = {tag for entry in listed for tag in entry["RepoTags"] or ()}
        return sorted(tag for tag in tags if short_name(tag).startswith(f"{REPOSITORY}:"))

    def load(self, archive: Iterable[bytes]) -> str:
        """The engine's complaint about an image archive; empty if it took it."""
        try:
            events = list(self.client.api.load_image(archive, quiet=True) or ())  # type: ignore[no-untyped-call]
        except docker.errors.APIError as error:
            return str(error.explanation or error).strip()
        return next((str(event["error"]).strip() for event in events if "error" in event), "")

    @contextmanager
    def container(self, image: str, command: Sequence[str], **options: Any) -> Iterator[Container]:
        """Not yet started, with no network, and no GPU unless asked. It goes with the block."""
        options["environment"] = NO_GPU | options.get("environment", {})
        with doing("create a container"):
            container = self.client.containers.create(
                image,
                entrypoint=list(command),
                network_mode="none",
                use_config_proxy=False,
                log_config=docker.types.LogConfig(type="none"),
                healthcheck={"test": ["NONE"]},
                labels={OWNER: owner.this_run()},
                **options,
            )
        with processes.stopped_by(lambda: _remove(container)), doing("run a container"):
            yield container

    def output_of(self, image: str, command: Sequence[str], **options: Any) -> tuple[int, str]:
        """The exit code and output of a short command."""
        with self.container(image, command, **options) as container:
            chunks = container.attach(stream=True)
            container.start()
            code: int = container.wait(timeout=120)["StatusCode"]
            return code, b"".join(chunks).decode(errors="replace")

    def reap(self) -> int:
        """Remove the containers of this machine's runs that were killed."""
        with doing("list containers"):
            ours = self.client.containers.list(all=True, sparse=True, filters={"label": OWNER})
        orphans = [each for each in ours if owner.has_ended(each.attrs["Labels"][OWNER])]
        for container in orphans:
            _remove(container)
        return len(orphans)

    def remove_images(self) -> int:
        """Remove our images by their tags, so that an image built on one of them survives."""
        for tag in (tags := self.own_tags()):
            self.remove_image(tag)
        return len(tags)

    def remove_image(self, tag: str) -> None:
        """With our untagged steps below it. The engine's pruning would take an untagged base."""
        image = self.find_image(tag)
        with doing(f"remove {tag}"):
            self.client.images.remove(tag, noprune=True)
        while image and (parent := image.attrs.get("Parent")):
            image = self.find_image(parent)
            if not image or image.tags or LABEL not in image.labels:
                return
            try:
                self.client.images.remove(parent, noprune=True)
            except _FAILURES:  # Another image stands on it, and takes it along when it goes.
                return


def _remove(container: Container) -> None:
    with suppress(*_FAILURES):
        container.remove(force=True, v=True)
