# yaml-language-server: $schema=schemas/matrix.schema.json
# The project's own support matrix. `./noxw` runs the stacks tagged quick.
schema: 1

x-paths: &paths
  stock: {}
  libpath: {LD_LIBRARY_PATH: "{site_packages}/nvidia/cu13/lib"}

stacks:
  # These two use the same CUDA and cuDNN wheels, which are then fetched once.
  - {framework: torch, version: 2.9.1, cuda: 12.8, tags: quick}
  - {framework: jax, version: 0.10.2, cuda: 12.8.1, cudnn: 9.10.2, tags: quick}

  - {framework: torch, version: [2.8, 2.10], python: 3.12, cuda: 12.8, cudnn: [default, 9.19]}
  - {framework: torch, version: [2.11, 2.13, 2.14, 2.16], python: 3.12, cuda: 13}
  - {framework: torch, version: 2.14, python: 3.12, cuda: 13, cudnn: 9.29}
  - {framework: jax, version: [0.11, 0.12], python: 3.12, cuda: 12.8, cudnn: [9.10, 9.19]}
  - {framework: jax, version: 0.11, python: 3.12, cuda: 13.0, cudnn: [9.14, 9.19], env: *paths}
  - {framework: cupy, version: 14.2, python: 3.12, cuda: [12.8, 13.0]}
  - {framework: tensorflow, version: [2.21, 2.22], python: 3.12, cuda: 12}
  - {framework: onnxruntime, version: 1.26, python: 3.12, cuda: 12}
  - {framework: onnxruntime, version: 1.32, python: 3.12, cuda: 13}
  - {framework: cudnn, version: [9.10, 9.19], python: 3.12, cuda: 12.8}
  - {framework: cudnn, version: [9.14, 9.19, 9.29], python: 3.12, cuda: 13.0}
  - {framework: flux, version: 0.16, julia: 1.12, cuda: [12.9, 13.0], tags: julia}
  - {framework: knet, version: 1.4.10, julia: 1.8, cuda: 11.5, tags: julia}

  - {framework: jax, version: [0.10, 0.11, 0.12], python: 3.12, cuda: none}
  - {framework: tensorflow, version: [2.21, 2.22], python: 3.12, cuda: none}
  - {framework: onnxruntime, version: [1.24, 1.26, 1.30, 1.32], python: 3.12, cuda: none}

hosts:
  - {name: local}
  # Typical machines. These are out of reach, so they get predictions only.
  - {name: v100, gpu: V100, driver: 535.183.01}
  - {name: a100, gpu: A100, driver: 570.124.06}
  - {name: rtx5090, gpu: RTX 5090, driver: 580.95.05}

exclude:
  - {host: [v100, a100, rtx5090], cuda: none}
  - {host: [v100, a100, rtx5090], tag: [quick, julia]}
  - {host: [v100, a100, rtx5090], env: stock}
