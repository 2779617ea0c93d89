// Opens the paddle_compat namespace. Each operator adds itself from its own folder.

#include <torch/library.h>

#include <array>
#include <string>

#include "core/operator.h"
#include "elementwise/cpu_loop.h"

namespace paddle_compat {
namespace {

std::string cpu_isa_name() {
  constexpr std::array kNames{"baseline", "avx2", "avx512"};
  return kNames.at(static_cast<size_t>(elementwise::cpu_isa()));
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
