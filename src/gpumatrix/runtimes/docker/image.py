"""Builds a stack's image, a step at a time, and sends the engine only the steps that it lacks."""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from docker.models.images import Image
from docker.types import Mount

from gpumatrix import installers, languages
from gpumatrix.installers.base import BaseImage, Contents, Recipe, Step
from gpumatrix.installers.compat_driver import added_to_recipe
from gpumatrix.installers.dockerfiles import rendered
from gpumatrix.model.installation import Installation
from gpumatrix.model.stack import Stack
from gpumatrix.runtimes.docker import loading
from gpumatrix.runtimes.docker.engine import LABEL, NO_GPU, REPOSITORY, Engine, doing, variables_of
from gpumatrix.util import archive, storage, threads, usage
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.logs import fold

_LAYERS_AT_ONCE = 4  # Even on two cores: the engine spends much of a load waiting for the disk.


@dataclass(frozen=True)
class BuiltImage:
    tag: str
    id: str
    installation: Installation
    dockerfile: Path | None = None
    mounts: Sequence[Mount] = ()  # What each of its containers needs besides.


@dataclass(frozen=True)
class Plan:
    base: Image
    bottom: str  # The foundation's tag.
    foundation: Step
    recipe: Recipe


class Builder:
    """For one run on one engine. What many stacks have in common is looked up once."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._slots = threading.Semaphore(_LAYERS_AT_ONCE)
        self._base = threads.once(engine.image)
        self._ask = threads.once(self._answer)
        self.last_id = threads.once(self._present_or_evicted)
        self._foundation_ids: dict[str, str] = {}

    def existing(self, stack: Stack) -> BuiltImage:
        image, language = self._base(stack.image), languages.of(stack.framework)
        if not (found := language.in_image(lambda command: self._ask(image.id, *command))):
            raise Unavailable(f"The image {stack.image} has no {language.name} on its PATH.")
        return BuiltImage(stack.image, str(image.id), found)

    def recall(self, contents: Contents) -> str | None:
        """The id of the stack's image, or the id that it had when it was evicted."""
        plan = self.plan(contents)
        if not (foundation := self.last_id(plan.bottom)):
            return None
        return self.last_id(_tags(foundation, plan.recipe.steps, contents.stack.framework)[-1])

    def foundation(self, plan: Plan) -> str:
        """The id of the base with its system packages and an empty environment."""
        usage.hold(bottom := plan.bottom)
        if bottom not in self._foundation_ids:
            self._foundation_ids[bottom] = str(self._ensure(bottom, plan.base, plan.foundation).id)
        return self._foundation_ids[bottom]

    def build(self, contents: Contents) -> BuiltImage:
        plan = self.plan(contents)
        bottom, steps = plan.bottom, plan.recipe.steps
        # From here, tags follow from content alone; apt's result is only known by its id.
        tags = _tags(self.foundation(plan), steps, contents.stack.framework)
        for tag in (*reversed(tags), bottom):  # A layer is never older than one above it.
            usage.hold(tag)
        if not (image := self._engine.find_image(tags[-1])):
            image = self._stacked(self._ensure(bottom, plan.base, plan.foundation), tags, steps)

        dockerfile = storage.cache("dockerfiles") / f"{tags[-1].partition(':')[2]}.Dockerfile"
        text = "".join(step.dockerfile for step in (plan.foundation, *steps))
        if not dockerfile.exists() or dockerfile.read_bytes() != text.encode():
            storage.write_atomically(dockerfile, text)
        return BuiltImage(tags[-1], str(image.id), plan.recipe.installation, dockerfile)

    def plan(self, contents: Contents) -> Plan:
        stack = contents.stack
        try:
            base = self._base(stack.base)
        except Unavailable as error:
            advice = "Set `base` in the matrix file to an image in reach, or use --runtime venv."
            raise Unavailable(f"{str(error).rstrip('.')}. {advice}", error.log) from error
        user = base.attrs["Config"].get("User") or ""
        recipe = installers.of(stack).recipe(
            contents, BaseImage(user, lambda command: self._ask(base.id, *command))
        )
        own = variables_of(base)
        recipe = added_to_recipe(recipe, contents, own.get("LD_LIBRARY_PATH", ""))
        recipe = replace(recipe, steps=[_without_gpu(step, own) for step in recipe.steps])
        foundation = _without_gpu(_with_system(stack, user, recipe.foundation), own)
        key = storage.digest(base.id, foundation.dockerfile, foundation.key)
        return Plan(base, f"{REPOSITORY}:layer-foundation-{key}", foundation, recipe)

    def _present_or_evicted(self, tag: str) -> str | None:
        image = self._engine.find_image(tag)
        return str(image.id) if image else usage.evicted_id(tag)

    def _answer(self, image: str, *command: str) -> str:
        def ask() -> str:
            code, output = self._engine.output_of(image, command)
            if code or not output:
                raise Unavailable(f"{command[0]} in the image failed with code {code}.", output)
            return output

        return storage.text_once(storage.cache("answers") / storage.digest(image, command), ask)

    def _stacked(self, image: Image, tags: Sequence[str], steps: Sequence[Step]) -> Image:
        """Files are fetched from the bottom up, while the steps below go into the engine."""
        tagged = list(zip(tags, steps, strict=True))
        lacking = [step for tag, step in tagged if not self._engine.find_image(tag)]
        with threads.ahead([step.files for step in lacking], workers=1) as fetched:
            ready = {s.name: replace(s, files=f) for s, f in zip(lacking, fetched, strict=True)}
            for tag, step in tagged:
                image = self._ensure(tag, image, ready.get(step.name, step))
        return image

    def _ensure(self, tag: str, parent: Image, step: Step) -> Image:
        with storage.exclusive(tag):
            if found := self._engine.find_image(tag):
                return found
            members = list(step.files())
            with self._slots, usage.room_for(archive.size_of(members)), doing(f"build {tag}"):
                loadable = step.copies_to and self._can_load
                loaded = loadable and self._load(tag, parent, step, members)
                log = "" if loaded else self._run_builder(tag, parent, step, members)
            if not (built := self._engine.find_image(tag)):
                raise Unavailable(f"Docker ended the build of {tag} without an image.", log)
            usage.note_size(tag, self._engine.size_of(built) - self._engine.size_of(parent))
            return built

    @cached_property
    def _can_load(self) -> bool:
        """containerd's image store and Podman want every layer in the archive."""
        info = self._engine.client.info()
        return "containerd" not in str(info.get("DriverStatus")) and "BuildahVersion" not in info

    def _load(self, tag: str, parent: Image, step: Step, members: Sequence[archive.Member]) -> bool:
        said = self._engine.load(loading.image_stream(parent, step, members, tag))
        if "present-" in said:
            self._can_load = False
        elif said:
            raise Unavailable(f"The image did not build: {said}")
        return not said

    def _run_builder(
        self, tag: str, parent: Image, step: Step, members: Iterable[archive.Member]
    ) -> str:
        text = step.dockerfile
        text = text if text.startswith("FROM ") else f"FROM {parent.id}\n{text}"
        api, log = self._engine.client.api, ""
        for event in api.build(
            fileobj=archive.stream([archive.Member("Dockerfile", text.encode()), *members]),  # type: ignore[arg-type]
            custom_context=True,
            tag=tag,
            network_mode="host" if step.network else "none",
            use_config_proxy=step.network,
            rm=True,  # Podman would keep a container of each build, and so its image too.
            forcerm=True,
            decode=True,
            timeout=api.timeout,
        ):
            log += event.get("stream", "")
            if "error" in event:
                # apt's or Pkg's own complaint says more than its exit code.
                own = re.search(r"^E(?:RROR)?: (.*)", "\n".join(fold(log)), re.M)
                said = own[1] if own else event["error"]
                raise Unavailable(f"The image did not build: {said.strip()}", log)
        return log


def _with_system(stack: Stack, user: str, foundation: Step) -> Step:
    text = rendered(
        "foundation.Dockerfile",
        base=stack.base,
        label=LABEL,
        user=user,
        system_packages=stack.system_packages,
        language=foundation.dockerfile,
    )
    network = foundation.network or bool(stack.system_packages)
    return replace(foundation, dockerfile=text, network=network)


def _without_gpu(step: Step, own: Mapping[str, str]) -> Step:
    """`own` are the base's variables, which the image keeps. An ARG cannot override one."""
    before, run, rest = step.dockerfile.partition("\nRUN ")
    # NVIDIA's runtime takes either as a request for GPUs.
    if not (run and own.keys() & {"NVIDIA_VISIBLE_DEVICES", "CUDA_VERSION"}):
        return step
    parts = {"before": before, "running": f"RUN {rest}", "during": NO_GPU}
    return replace(step, dockerfile=rendered("without-gpu.Dockerfile", own=own, **parts))


def _tags(key: str, steps: Sequence[Step], framework: str) -> list[str]:
    tags = []
    for step in steps:
        key = storage.digest(key, step.dockerfile, step.key)
        name = framework if step is steps[-1] else f"layer-{step.name}"
        tags.append(f"{REPOSITORY}:{name}-{key}")
    return tags
