import sys


def test_each_cell_has_a_session_that_selects_it_alone(project):
    project.run("init")
    # nox compares ids as Python where it can, and 2.10 is 2.1 there.
    project.write("""
        stacks: [{framework: torch, version: [2.1, 2.10]}, {framework: jax, interpreter: [a, b]}]
        hosts: [{name: far, gpu: K80, driver: 418}]
    """)
    ids = [cell["id"] for cell in project.cells("plan")]
    project.program = [sys.executable, "-m", "nox"]
    assert [s["session"] for s in project.json("-l")] == ["matrix"]
    listed = project.run("-l").stdout
    assert all(f"cell({cell})" in listed for cell in ids)
    for cell in ids:
        assert len(project.json("-l", "-s", f"cell({cell})")) == 1
    project.run("-s", f"cell({ids[1]})")
    assert [record.parent.name for record in project.records()] == [ids[1]]


def test_a_bad_matrix_is_reported_by_the_session_not_by_a_traceback(project):
    project.run("init")
    project.write("stacks: [{framework: troch}]")
    project.program = [sys.executable, "-m", "nox"]
    assert "did you mean 'torch'" in project.run(code=1).stderr
