schema: 1
stacks:
  - {framework: cudnn, version: 9.19, python: 3.12, cuda: 13.0}
hosts:
  - {name: v100, gpu: V100, driver: 535.183.01}
