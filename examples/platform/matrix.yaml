# A platform team's locked environment, on its base image and its fleet. See docs/platform.md.
schema: 1
base: python:{python}-slim-bookworm    # Put the company's image here.

stacks:
  - framework: torch
    python: 3.11
    from: {file: uv.lock, groups: [test]}

hosts:
  - {name: local}
  - {name: a100-pool, gpu: A100, driver: 535.183.01}    # Out of reach: predictions only.

commands:
  - {name: training, run: pytest --junitxml=report.xml, junit: report.xml}
