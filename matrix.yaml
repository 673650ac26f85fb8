# The project's own support matrix. `./noxw` runs the stacks tagged quick.
schema: 1

stacks:
  # These two use the same CUDA and cuDNN wheels, which are then fetched once.
  - {framework: torch, version: 2.9.1, cuda: 12.8, tags: quick}
  - {framework: jax, version: 0.10.2, cuda: 12.8.1, cudnn: 9.10.2, tags: quick}

  - {framework: torch, version: [2.8.0, 2.11.0], python: 3.12}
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
