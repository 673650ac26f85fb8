"""A variable's value is published only if it is known to be harmless, or the user says so."""

import json
import re

import pytest

from support import ONNXRUNTIME, OWN_PYTHON, matrix_of

SECRETS = {
    "HTTPS_PROXY": "me:LEAK1pass@proxy.example:3128",
    "DATABASE": "postgresql://db.example/x?user=me&password=LEAK2pass",
    "STORAGE": "AccountName=a;AccountKey=LEAK3abcdefgh==",
    "CONNECTION": "host=db password=LEAK4pass",
    "JAVA_OPTS": "-Dhttp.proxyPassword=LEAK5pass",
    "HEADERS": "api-key=LEAK6abcdefgh",
    "API_TOKEN": "LEAK7abcdefghijklmnopqrstuvwxyz0123456789LEAK8",
    "LICENCE": "LEAK9f3a9c1b7e5d2f408",
    "XLA_FLAGS": "--xla_dump_to=s3://me:LEAK0pass@bucket/x",
}


def leaks(project, *folders):
    files = [file for folder in folders for file in (project.folder / folder).rglob("*")]
    assert {file.relative_to(project.folder).parts[0] for file in files} == set(folders)
    texts = (f"{file} {file.read_text('latin-1')}" for file in files if file.is_file())
    return re.findall(r".{0,30}LEAK\d.{0,30}", "\n".join(texts))


def test_credentials_that_a_command_prints_reach_no_record_page_or_export(project):
    test = f"""
        import os, pytest
        @pytest.mark.parametrize("name", {list(SECRETS)})
        def test_it(name): assert os.environ[name] == ""
    """
    project.write(test, "test_it.py")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    runs = {
        "shortens": {"run": "pytest --junitxml=r.xml", "junit": "r.xml"},
        "prints": f"printenv {' '.join(SECRETS)}; exit 1",
    }
    project.commands(runs, f"{OWN_PYTHON}, env: {json.dumps(SECRETS)}")
    done = project.run("run", "--probe=command", "--json")
    assert json.loads(done.stdout)["cells"][0]["counts"] == {"wrong": len(SECRETS), "raised": 1}
    project.run("publish", "--out=site")
    assert leaks(project, "results", "site") == []
    assert "LEAK" not in done.stdout + done.stderr + project.run("plan", "--json").stdout


@pytest.mark.slow
def test_credentials_reach_no_script(project):
    project.write(f"stacks: [{ONNXRUNTIME[:-1]}, env: {json.dumps(SECRETS)}}}]")
    project.run("run", "--runtime=venv", "--probe=matmul/plain-float32")
    project.run("repro", "--probe=matmul/plain-float32")
    assert leaks(project, "repro", "images") == []


def test_which_values_are_published(project):
    shown = {
        "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
        "USE_FLASH": "1",
        "MY_MODEL": "a-model-of-7-billion",
        "MAX_NUM_BATCHED_TOKENS": "8192",
    }
    hidden = {"DATASET": "customers", "PIN_TOKEN": "1", "TF_VAR_db": "words", "NCCL_KEY": "abc"}
    env = shown | hidden | {"MY_URL": "https://me:hunter2@example.com/a"}
    stack = f"{OWN_PYTHON}, env: {json.dumps(env)}"
    project.commands({"t": "true"}, stack, publish_env=["MY_*", "MAX_NUM_BATCHED_TOKENS"])
    project.run("run", "--probe=command")
    assert json.loads(project.records()[0].read_text())["env"] == (
        shown | dict.fromkeys(hidden, "<hidden>") | {"MY_URL": "https://example.com/a"}
    )


def test_stacks_that_differ_in_a_hidden_value_are_run_and_shown_apart(project):
    stack = f"{OWN_PYTHON}, env: {{MAX_NUM_BATCHED_TOKENS: %d}}"
    project.write(f"""
        stacks: [{{{stack % 2048}}}, {{{stack % 8192}}}]
        commands: [{{name: t, run: 'test $MAX_NUM_BATCHED_TOKENS = 2048'}}]
    """)
    for command in ("run", "table"):
        cells = project.cells(command, "--probe=command")
        assert sorted(cell["probes"][0]["status"] for cell in cells) == ["pass", "raised"]
    labels = {json.loads(file.read_text())["requested"]["env"] for file in project.records()}
    assert len(labels) == 2


def ids(*envs, header=""):
    stacks = (f"{{framework: torch, version: 2.9, python: 3.12, env: {{{env}}}}}" for env in envs)
    return [cell.id for cell in matrix_of(f"{header}\nstacks: [{', '.join(stacks)}]").cells]


@pytest.mark.parametrize(
    ("env", "released"),
    [
        ("HF_TOKEN: abcdefgh", "torch2.9-py3.12-local-8901559b"),
        ("DATASET: customers", "torch2.9-py3.12-local-392d894a"),
        ("DB: 'host=db password=abcdefgh'", "torch2.9-py3.12-local-9c7a0f01"),
    ],
)
def test_a_cell_that_never_collided_keeps_its_released_id(env, released):
    assert ids(env) == ids(env, header="publish_env: '*'") == [released]
    assert ids(env, "A_TOKEN: a", "A_TOKEN: b")[0] == released


def test_a_new_token_is_the_same_cell_and_twins_stay_one():
    assert ids("HF_TOKEN: old") == ids("HF_TOKEN: new") == ids("HF_TOKEN: new", "HF_TOKEN: new")


def test_a_pass_under_one_hidden_value_is_not_shown_for_another(project):
    runs = {name: f"test $MAX_TOKENS = {value}" for name, value in [("a", 2048), ("b", 2048)]}
    project.commands(runs, f"{OWN_PYTHON}, env: {{MAX_TOKENS: 2048}}")
    project.run("run", "--probe=command")
    project.commands(runs, f"{OWN_PYTHON}, env: {{MAX_TOKENS: 8192}}")
    (cell,) = project.cells("run", "--probe=command/a")
    assert cell["counts"] == {"raised": 1}
