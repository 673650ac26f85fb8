"""A Docker engine behind sshd, and an image registry."""

import json
import os
import subprocess

from clusters.rigs.machine import Machine, free_port, listens, program

COUNTING = """\
#!/bin/bash
[ "$2" = dial-stdio ] && exec < <(exec tee --append {file} 2>/dev/null)
exec {docker} "$@"
"""


class DockerHost(Machine):
    def boot(self):
        folder, self.port = self.folder, free_port()
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / key], check=True)
        self.write("/etc/docker/daemon.json", "{}")
        self.sh(f"""
            mkdir /run/sshd /run/home
            sed -i 's|^root:.*|root:x:0:0::/run/home:/bin/sh|' /etc/passwd
            sed -i 's|^root:[^:]*|root:*|' /etc/shadow
            mkdir -p {os.environ["GPUMATRIX_CACHE"]}
            mount -t tmpfs tmpfs {os.environ["GPUMATRIX_CACHE"]}
        """)
        (folder / "received").touch()
        counting = COUNTING.format(docker=program("docker"), file=folder / "received")
        self.write("/usr/local/sbin/docker", counting, "755")
        self.serve(
            "dockerd",
            *("--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
            *(f"--data-root={folder}/docker", f"--cgroup-parent=/{self.cgroup}"),
            ready=lambda: self.sh("docker info >/dev/null && echo up", check=False),
        )
        self.serve(
            "sshd",
            *("-De", "-f/dev/null", f"-h{folder}/host", f"-oListenAddress=127.0.0.1:{self.port}"),
            *(f"-oAuthorizedKeysFile={folder}/user.pub", "-oStrictModes=no"),
            ready=lambda: listens(self.port),
        )
        return self

    def ssh_config(self, alias):
        known = self.folder / "known_hosts"
        known.write_text(f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}")
        return (
            f"Host {alias}\nHostName 127.0.0.1\nPort {self.port}\nUser root\n"
            f"IdentityFile {self.folder}/user\nUserKnownHostsFile {known}\n"
        )

    def containers(self):
        return self.sh("docker ps --all --quiet").split()

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    def received(self):
        """The bytes that the engine's API has been sent through ssh."""
        return (self.folder / "received").stat().st_size

    def drop_connections(self):
        self.sh("pkill -KILL --parent $(cat /run/sshd.pid)")


class Registry(Machine):
    def boot(self):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        storage = {"filesystem": {"rootdirectory": str(self.folder / "images")}}
        config = self.folder / "registry.yml"
        config.write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": {"addr": self.address}})
        )
        self.serve("docker-registry", "serve", config, ready=lambda: listens(port))
        return self

    def requests(self):
        return (self.folder / "docker-registry.log").read_text()
