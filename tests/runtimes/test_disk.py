"""A matrix that is larger than the disk."""

import io
import secrets

import pytest

from support import make_wheel

MEGABYTE = 10**6


def test_the_estimate_counts_what_stacks_share_once(project):
    def estimate(axes):
        project.write(f"stacks: [{{framework: torch, version: 2.9.1, {axes}}}]")
        return project.json("plan")["disk"]

    one, variables = estimate("cudnn: 9.10"), estimate("cudnn: 9.10, env: {a: {}, b: {N: 1}}")
    two = estimate("cudnn: [9.10, 9.19]")
    assert one == variables
    assert one["venv"] < two["venv"] < 1.2 * one["venv"] < one["docker"]
    assert estimate("cudnn: 8.9") == {"docker": 0, "venv": 0}  # The rules exclude it.


def test_a_size_needs_a_unit(project):
    assert "such as 50GB" in project.run("run", "--max-disk=50", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("runtime", "limit"), [("venv", 600), ("docker", 700)])
def test_the_least_recently_used_go_and_nothing_else(project, engine, base_image, runtime, limit):
    cache, releases = project.folder / "cache", [f"1.26.{patch}" for patch in range(5)]
    project.env["GPUMATRIX_CACHE"] = str(cache)
    for release in releases:
        ballast = release[-1] * 150 * MEGABYTE  # uv stores equal files once, whatever their wheel.
        files = {"onnxruntime.py": f"# {secrets.token_hex()}", "ballast": ballast}
        make_wheel(project.folder / "wheels", "onnxruntime", release, files=files)
    stack = f"framework: onnxruntime, version: [{', '.join(releases)}], cuda: none, python: 3.11"
    project.write(
        f"base: {base_image}\nwheelhouse: wheels\nstacks: [{{{stack}}}]\n"
        "commands: [{name: imports, run: python -c 'import onnxruntime'}]"
    )
    mine = project.write("not gpumatrix's", "cache/mine/file")
    others = {tag for image in engine.client.images.list() for tag in image.tags}

    def run(*only):
        options = f"--runtime={runtime}", "--probe=command", f"--max-disk={limit}MB"
        return project.cells("run", *options, *(f"--only=version={release}" for release in only))

    assert [cell["counts"] for cell in run()] == [{"pass": 1}] * 5
    cells = [run(release)[0] for release in (releases[1], releases[3], releases[0])]
    files = {file.stat().st_ino: file.stat().st_size for file in cache.rglob("ballast")}
    images = [
        cell["version"] for cell in cells if cell["image"] and engine.find_image(cell["image"])
    ]
    assert sum(files.values()) + 150 * MEGABYTE * len(images) <= limit * MEGABYTE
    kept = {folder.name.removeprefix("onnxruntime-") for folder in cache.glob("wheels/*/")}
    assert releases[0] in (images or kept)
    assert len(kept) < len(releases)
    assert mine.exists()
    assert others <= {tag for image in engine.client.images.list() for tag in image.tags}


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["venv", "docker"])
def test_an_evicted_stack_is_built_again_only_to_run_something(
    project, engine, base_image, runtime
):
    cache = project.folder / "cache"
    project.env["GPUMATRIX_CACHE"] = str(cache)
    # An untagged base of its own, because the foundation goes too, and other tests share theirs.
    label = f"own={secrets.token_hex(4)}"
    dockerfile = f"FROM {base_image}\nLABEL {label}"
    base = engine.client.images.build(fileobj=io.BytesIO(dockerfile.encode()), rm=True)[0].id
    make_wheel(project.folder / "wheels", "onnxruntime", "1.26.0")

    def run(*options, more="", code=0):
        stack = f"framework: onnxruntime, version: 1.26.0, cuda: none, python: 3.11, {more}"
        project.write(f"base: {base}\nwheelhouse: wheels\nstacks: [{{{stack}}}]")
        (cell,) = project.cells("run", f"--runtime={runtime}", "--tier=core", *options, code=code)
        images = engine.find_image(cell["image"]) if cell["image"] else None
        return cell["reused"], bool(images or list(cache.glob("venvs/*/")))

    assert run("--max-disk=0.001MB") == (False, False)
    assert engine.client.api.images(all=True, quiet=True, filters={"label": label}) == [base]
    assert run() == (True, False)
    if runtime == "venv":
        assert run(more="system_packages: [libgomp1]", code=3) == (False, False)
    assert run("--rerun") == (False, True)
    make_wheel(project.folder / "wheels", "onnxruntime", "1.26.0", files={"onnxruntime.py": ""})
    project.run("lock", "--update")
    assert run("--max-disk=0.001MB") == (False, False)
    engine.client.images.remove(base)
