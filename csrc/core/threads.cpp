#include "core/threads.h"

#include <ATen/TensorIterator.h>
#include <ATen/ThreadLocalState.h>
#include <ATen/ops/arange.h>

namespace paddle_compat {

void on_threads(std::int64_t count, c10::function_ref<void(std::int64_t)> work) {
  const at::ThreadLocalState state;
  const at::Tensor indices = at::arange(count, at::kLong);
  auto iter = at::TensorIteratorConfig().add_const_input(indices).build();
  iter.for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t share, int64_t /*rows*/) {
        const at::ThreadLocalStateGuard guard(state);
        const int64_t first = *reinterpret_cast<const int64_t*>(data[0]);
        for (int64_t i = first; i < first + share; ++i) {
          work(i);
        }
      },
      /*grain_size=*/1);
}

}  // namespace paddle_compat
