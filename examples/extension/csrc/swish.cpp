#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include <cmath>

at::Tensor swish_cpu(const at::Tensor& input) {
  const at::Tensor x = input.contiguous();
  at::Tensor y = at::empty_like(x);
  const float* from = x.const_data_ptr<float>();
  float* to = y.mutable_data_ptr<float>();
  for (int64_t i = 0; i < x.numel(); ++i) to[i] = from[i] / (1 + std::exp(-from[i]));
  return y;
}

TORCH_LIBRARY(swish, library) { library.def("forward(Tensor x) -> Tensor"); }
TORCH_LIBRARY_IMPL(swish, CPU, library) { library.impl("forward", swish_cpu); }
