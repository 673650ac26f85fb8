# The frameworks that a machine's own python3 has, tested as they are.
# The hunts in results/, and the known faults that were measured on a GPU, are of its cells.
schema: 1

stacks:
  - {framework: torch, interpreter: python3}
  - {framework: jax, interpreter: python3}
  - {framework: cupy, interpreter: python3}
