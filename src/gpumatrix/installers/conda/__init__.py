"""py-rattler locks and installs conda's packages. uv does the pip part, on top of them."""

from gpumatrix.installers.base import Installer
from gpumatrix.installers.conda import layers, lockfile, prefix, releases, resolve


class Conda(Installer):
    lock_suffix = ".conda.txt"
    changeable = "."
    resolve = staticmethod(resolve.resolve)
    parse_lock = staticmethod(lockfile.parse)
    releases = staticmethod(releases.between)
    python_packages = staticmethod(prefix.python_packages)
    recipe = staticmethod(layers.recipe)
    folder_of = staticmethod(prefix.folder_of)
    install = staticmethod(prefix.build)
