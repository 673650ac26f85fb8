"""The releases of a conda package between two ends."""

from gpumatrix.installers.base import Contents
from gpumatrix.installers.conda import channels, specs
from gpumatrix.installers.uv import releases as wheel_releases
from gpumatrix.model.lock import Form
from gpumatrix.model.terms import LATEST
from gpumatrix.util import versions
from gpumatrix.util.errors import BadInput


def between(contents: Contents, axis: str, good: str, bad: str) -> list[str]:
    stack, source = contents.stack, channels.of(contents.stack)
    of_pip = {pin.name for pin in contents.lock.of_form(Form.READY, Form.SOURCE)}
    of_framework = axis in ("version", stack.framework)
    if axis in of_pip or (contents.lock.package in of_pip and (of_framework or axis == "cudnn")):
        return wheel_releases.between(contents, axis, good, bad)
    if of_framework:
        found = specs.releases_of(stack, source)
    else:
        names = ("cudnn", "libcudnn") if axis == "cudnn" else [specs.named(axis, stack, source)]
        found = list(dict.fromkeys(package.pin.version for package in source.matching(*names)))

    def position(end: str) -> int:
        fitting = (
            index
            for index, release in reversed([*enumerate(found)])
            if end in (LATEST, release) or versions.in_series(release, end)
        )
        if (index := next(fitting, None)) is None:
            raise BadInput(f"An end of the range cannot be installed. No channel has {axis} {end}.")
        return index

    first, last = position(good), position(bad)
    return found[first : last + 1] if first <= last else found[last : first + 1][::-1]
