"""A Docker engine on another machine, reached through ssh."""

from gpumatrix.hosts.docker.site import RemoteDocker as SITE

__all__ = ["SITE"]
