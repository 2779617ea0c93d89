// Opens the paddle_compat namespace. Each operator adds itself from its own folder.

#include <torch/library.h>

#include <string>

#include "core/operator.h"
#include "elementwise/cpu_loop.h"

namespace paddle_compat {
namespace {

std::string cpu_isa_name() {
  return elementwise::cpu_isa() == elementwise::Isa::kAvx2 ? "avx2" : "baseline";
}

bool built_with_cuda() {
  return kWithCuda;
}

}  // namespace

TORCH_LIBRARY(paddle_compat, m) {
  m.def("_cpu_isa() -> str", cpu_isa_name);
  m.def("_built_with_cuda() -> bool", built_with_cuda);
}

}  // namespace paddle_compat
