"""One Job, whose one pod only waits. The stack's variables are never part of it."""

import platform
import secrets
from collections.abc import Mapping, Sequence

from gpumatrix.config.hosts import KubernetesEntry
from gpumatrix.hosts.kubernetes.api import Api, Object
from gpumatrix.hosts.kubernetes.nodes import RESOURCE
from gpumatrix.hosts.remote.allocation import SCRATCH
from gpumatrix.hosts.remote.channel import Channel
from gpumatrix.hosts.remote.cluster import QueuedAllocation, extra
from gpumatrix.hosts.remote.tether import HOLD
from gpumatrix.runtimes.docker.engine import NO_CHECK, NO_GPU, OWNER
from gpumatrix.util import owner
from gpumatrix.util.errors import Lost, Unavailable
from gpumatrix.util.shells import sh_command

_CONTAINER = "cell"
_CELL_LABEL = "org.gpumatrix.seat"  # The released name, by which users may select pods.
_LONGEST = 86400  # Beyond the wait. It ends a job that a killed run left in the queue for good.
_HOPELESS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


def cores_and_memory(settings: KubernetesEntry) -> tuple[int, int]:
    """What a pod is sure to get."""
    number = extra("kubernetes", "kubernetes.utils").parse_quantity
    return int(number(settings.cpu)), int(number(settings.memory))


def reap(api: Api) -> None:
    """Delete the jobs of this machine's runs that were killed."""
    for job in api.jobs(OWNER):
        if owner.has_ended(job["metadata"]["labels"][OWNER]):
            api.delete_job(job["metadata"]["name"])


def _container(settings: KubernetesEntry, image: str, gpus: int) -> Object:
    variables = NO_CHECK if gpus else NO_GPU
    return {
        "name": _CONTAINER,
        "image": image,
        "command": sh_command(HOLD.replace("$", "$$"), SCRATCH),  # Kubernetes expands $(...).
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {
            "requests": {"cpu": settings.cpu, "memory": settings.memory},
            "limits": {"memory": settings.memory} | ({RESOURCE: str(gpus)} if gpus else {}),
        },
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _pod(settings: KubernetesEntry, image: str, gpus: int, labels: Mapping[str, str]) -> Object:
    architecture = "arm64" if platform.machine() == "aarch64" else "amd64"
    taints = [*settings.tolerations, *([RESOURCE] if gpus else [])]
    user = {"runAsUser": settings.run_as_user, "runAsNonRoot": True} if settings.run_as_user else {}
    named = {
        "runtimeClassName": settings.runtime_class,
        "priorityClassName": settings.priority_class,
        "serviceAccountName": settings.service_account,
    }
    return {
        **{field: name for field, name in named.items() if name},
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}, **user},
        "nodeSelector": {"kubernetes.io/arch": architecture, **settings.node_selector, **labels},
        "tolerations": [{"key": key, "operator": "Exists"} for key in taints],
        "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
        "containers": [_container(settings, image, gpus)],
    }


class PodAllocation(QueuedAllocation):
    def __init__(
        self, api: Api, settings: KubernetesEntry, image: str, gpus: int, nodes: Mapping[str, str]
    ) -> None:
        """`nodes` are the labels of those that it may run on."""
        super().__init__()
        self._api, self._id, self._pod = api, f"gpumatrix-{secrets.token_hex(5)}", ""
        self.name = f"job {self._id}"
        labels = {**settings.labels, OWNER: owner.this_run(), _CELL_LABEL: self._id}
        pod = _pod(settings, image, gpus, nodes)
        self._manifest = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self._id, "labels": labels},
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": int(settings.queue_timeout) + _LONGEST,
                "ttlSecondsAfterFinished": 60,
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }

    def submit(self) -> None:
        self._api.create_job(self._manifest)

    def waiting_for(self) -> str:
        if not (pods := self._api.pods(f"{_CELL_LABEL}={self._id}")):
            jobs = self._api.jobs(f"{_CELL_LABEL}={self._id}")
            if not jobs or jobs[0]["status"].get("failed"):
                raise Lost("Kubernetes took the job away before it started.")
            return self._api.warning(self._id) or "it has no pod yet."
        pod = pods[0]
        if pod["status"]["phase"] != "Pending":
            _check(pod)
            self._pod, self.name = pod["metadata"]["name"], f"node {pod['spec']['nodeName']}"
            return ""
        waiting = _state(pod).get("waiting", {})
        if waiting.get("reason") in _HOPELESS:
            raise Lost(f"The pod cannot start: {waiting.get('message') or waiting['reason']}")
        unmet = (c.get("message") for c in _conditions(pod, "PodScheduled", "False"))
        return next(unmet, "") or self._api.warning(pod["metadata"]["name"]) or "it is starting."

    def check_holder(self) -> None:
        pods = self._api.pods(f"{_CELL_LABEL}={self._id}")
        if not (ours := [pod for pod in pods if pod["metadata"]["name"] == self._pod]):
            raise Lost("Kubernetes took the pod away (deleted).")
        _check(ours[0])

    def connect(self, command: Sequence[str]) -> Channel:
        return self._api.execute(self._pod, _CONTAINER, command)

    def cancel(self) -> None:
        self._api.delete_job(self._id)


def _state(pod: Object) -> Object:
    statuses = pod["status"].get("containerStatuses", ())
    return next((status["state"] for status in statuses if status["name"] == _CONTAINER), {})


def _conditions(pod: Object, kind: str, status: str) -> list[Object]:
    every = pod["status"].get("conditions", ())
    return [each for each in every if (each["type"], each["status"]) == (kind, status)]


def _check(pod: Object) -> None:
    status, ended = pod["status"], _state(pod).get("terminated", {})
    if ended.get("reason") == "OOMKilled":
        raise Unavailable("The pod was killed for lack of main memory; raise `memory`.")
    for disruption in _conditions(pod, "DisruptionTarget", "True"):
        raise Lost(f"Kubernetes took the pod away ({disruption.get('reason')}).")
    if "deletionTimestamp" in pod["metadata"]:
        raise Lost("Kubernetes took the pod away (deleted).")
    if ended or status["phase"] != "Running":
        why = ended.get("message") or status.get("message") or ended.get("reason")
        raise Lost(f"The pod ended: {why or status['phase']}")
