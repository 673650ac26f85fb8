# A GPU host with no network: every wheel comes from one folder, and the base image is local.
# The GPU records in results/ are of its cells.
schema: 1
base: offline-base:{python}
wheelhouse: wheels

stacks:
  - {framework: torch, version: 2.11.0, python: 3.12, cuda: 13.0, cudnn: [9.14, 9.19]}
  - framework: jax
    version: 0.11.2
    python: 3.12
    cuda: 13.0
    cudnn: [9.14, 9.19]
    env:
      stock: {}
      libpath: {LD_LIBRARY_PATH: "{site_packages}/nvidia/cu13/lib"}
  - {framework: cupy, version: 14.2.0, python: 3.12, cuda: 13.0}
  - {framework: cudnn, version: [9.14, 9.19], python: 3.12, cuda: 13.0}
