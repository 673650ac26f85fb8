"""Small conda packages with the names and dependencies of conda-forge's, in a local channel."""

import asyncio
import hashlib
import io
import json
import tarfile

from rattler.index import index_fs

from gpumatrix.model.conda import SUBDIR

SITE = "lib/python3.11/site-packages"


def make_package(channel, name, version, build="0", depends=(), files=None, number=0, **index):
    """As CEP 34 and 35 lay it out. A file that holds {prefix} has it replaced when installed."""
    placeholder = "/opt/anaconda1anaconda2anaconda3"
    files = {path: text.replace("{prefix}", placeholder) for path, text in (files or {}).items()}
    subdir = "noarch" if "noarch" in index else SUBDIR
    index |= {"name": name, "version": version, "build": build, "build_number": number}
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(text.encode()).hexdigest(),
            "size_in_bytes": len(text.encode()),
        }
        | ({"prefix_placeholder": placeholder, "file_mode": "text"} if placeholder in text else {})
        for path, text in files.items()
    ]
    files["info/index.json"] = json.dumps(index | {"depends": depends, "subdir": subdir})
    files["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1})
    (channel / subdir).mkdir(parents=True, exist_ok=True)
    with tarfile.open(channel / subdir / f"{name}-{version}-{build}.tar.bz2", "w:bz2") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))


def distribution(name, version, site=SITE):
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {f"{site}/{name}-{version}.dist-info/METADATA": text}


def publish(channel):
    (channel / "noarch").mkdir(parents=True, exist_ok=True)
    asyncio.run(index_fs(channel, write_shards=False, write_zst=False, force=True))
    return channel


def small_forge(channel):
    """As on conda-forge, a CUDA build has the higher build number and needs __cuda."""
    make_package(channel, "pip", "25.0", noarch="generic")
    for python in ("3.11.9", "3.12.4"):
        make_package(channel, "python", python)
    for numpy in ("1.26.4", "2.2.6"):
        make_package(
            channel, "numpy", numpy, depends=["python"], files=distribution("numpy", numpy)
        )
    make_package(channel, "typing_extensions", "4.12", depends=["python"])
    for cuda in ("12.6", "12.9", "13.0"):
        limits = [f"__cuda >={cuda[:2]}"]
        make_package(channel, "cuda-version", cuda, noarch="generic", constrains=limits)
    for cudnn in ("9.5.1.17", "9.10.2.21", "9.14.0.64", "9.19.0.56"):
        for major in (12, 13):
            make_package(channel, "libcudnn", cudnn, f"cu{major}", [f"cuda-version {major}.*"])
    make_package(channel, "cudnn", "9.8.0.87", depends=["cuda-version 12.*"])
    for triton in ("3.5.1", "3.6.0"):
        make_package(channel, "triton", triton, depends=["python"])
    releases = {"2.9.1": ("3.5.1", "12.6", "12.9"), "2.10.0": ("3.6.0", "12.9", "13.0")}
    for version, (triton, *cudas) in (releases | {"2.11.0": ("",)}).items():
        files, always = distribution("torch", version), ["python", "numpy"]
        make_package(channel, "pytorch", version, "cpu_mkl_100", always, files, 100)
        for cuda in cudas:
            needs = ["__cuda", f"cuda-version >={cuda},<{int(cuda[:2]) + 1}", "libcudnn >=9.10,<10"]
            build, needs = f"cuda{cuda.replace('.', '')}_mkl_300", [*needs, f"triton {triton}"]
            make_package(channel, "pytorch", version, build, always + needs, files, 300)
    return publish(channel)
