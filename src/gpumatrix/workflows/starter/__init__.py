"""What `gpumatrix init` writes, made to suit the project and the GPU that it finds."""
