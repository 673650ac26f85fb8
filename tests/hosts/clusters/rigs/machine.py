"""A machine of its own on loopback: its processes, /run, /dev, /etc and /usr are private."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Process 1 ends when the tests do, however they end, and takes every other with it.
BOOT = """
for tree in etc usr; do
  mkdir "$1/$tree" "$1/$tree.work"
  mount -t overlay -o "lowerdir=/$tree,upperdir=$1/$tree,workdir=$1/$tree.work" overlay "/$tree"
done
for tree in /run /var/cache /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs "$tree"; done
mkdir "$1/dev"
mount -t tmpfs -o mode=755 tmpfs "$1/dev"
cp -ax /dev/. "$1/dev"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
mount --move "$1/dev" /dev
rm -rf /dev/nvidia* /dev/dxg /usr/bin/nvidia-smi
mount --make-rshared /
echo up
cat
"""


def program(name):
    """The path of a program. Without it the test is skipped, or under CI fails."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:{SYSTEM_PATH}")
    if found and os.geteuid() == 0:
        return found
    reason = "The cluster tests need root." if found else f"{name} is not installed."
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def until(condition, seconds=90, log=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain. {log()}"
        time.sleep(0.1)
    return found


class Machine:
    def __init__(self, folder):
        self.folder, self.cgroup = folder, f"gpumatrix-test-{secrets.token_hex(4)}"
        self.owner = secrets.randbits(32)
        self.uuid = f"GPU-{self.owner:08x}-0000-0000-0000-00000000000"  # Less the GPU's index.
        self.servers = {}
        unshare = [program("unshare"), "--mount", "--pid", "--kill-child", "--mount-proc"]
        self._init = subprocess.Popen(
            [*unshare, "sh", "-ec", BOOT, "sh", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._init.stdout.readline() == b"up\n"
        spaces = f"/proc/{self._init.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.switch_off()
        # Other programs' groups vanish meanwhile. os.walk passes over those, and Path.glob raises.
        for group, _, _ in os.walk("/sys/fs/cgroup", topdown=False):
            if self.cgroup in Path(group).parts:
                with suppress(OSError):
                    os.rmdir(group)
        for log in self.folder.glob("*.log"):
            log.rename(self.folder.with_name(f"{self.folder.name}-{log.name}"))
        shutil.rmtree(self.folder, ignore_errors=True)

    def switch_off(self):
        self._init.stdin.close()
        for process in (*self.servers.values(), self._init):
            process.wait(60)
        self._init.stdout.close()

    def sh(self, script, stdin="", check=True):
        done = subprocess.run(
            [*self.enter, "sh", "-ec", script],
            env={"PATH": SYSTEM_PATH},
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def write(self, path, text, mode="644"):
        self.sh(f"install -D -m {mode} /dev/stdin {path}", stdin=text)

    def serve(self, name, *arguments, ready=lambda: True, **env):
        log = self.folder / f"{name}.log"
        with log.open("a") as file:
            self.servers[name] = server = subprocess.Popen(
                [*self.enter, program(name), *map(str, arguments)],
                env={"PATH": SYSTEM_PATH, **env},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        until(lambda: server.poll() is not None or ready(), log=lambda: log.read_text()[-3000:])
        assert server.poll() is None, log.read_text()[-3000:]

    def host(self, project):
        """From now on, the project's gpumatrix runs on this machine."""
        gpumatrix = [sys.executable, "-m", "gpumatrix"]
        project.program = [*self.enter, "env", f"--chdir={project.folder}", *gpumatrix]
        project.env["GPUMATRIX_CACHE"] = str(self.folder / "cache")
        project.env.pop("CUDA_VISIBLE_DEVICES", None)

    def commands(self):
        """The command line of each process."""
        return self.sh("for p in /proc/[0-9]*; do xargs -0 <$p/cmdline || :; done").splitlines()
