#include "core/threads.h"

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/ThreadLocalState.h>

#include <algorithm>
#include <optional>

namespace paddle_compat {
namespace {

constexpr double kLeastCost = 1 << 17;  // of a share: a few microseconds

}  // namespace

// at::parallel_for is serial unless its caller is built with OpenMP. So torch's own loop runs over
// a tensor with an element for each thread, whose address tells the share.
void in_shares(double cost, c10::function_ref<void(int, int)> work) {
  const int threads = at::in_parallel_region() ? 1 : at::get_num_threads();
  const auto shares = static_cast<int>(std::clamp<double>(cost / kLeastCost, 1, threads));
  if (shares == 1) {
    work(0, 1);
    return;
  }
  thread_local std::optional<at::TensorIterator> loop;
  if (!loop.has_value() || loop->numel() != threads) {
    loop = at::TensorIteratorConfig()
               .add_owned_const_input(at::detail::empty_cpu({threads}, at::kByte))
               .build();
  }
  const auto* first = static_cast<const char*>(loop->data_ptr(0));
  loop->for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t count, int64_t /*rows*/) {
        const auto begin = static_cast<int>(data[0] - first);
        for (int share = begin; share < std::min<int64_t>(begin + count, shares); ++share) {
          work(share, shares);
        }
      },
      /*grain_size=*/1);
}

void on_threads(std::int64_t count, c10::function_ref<void(std::int64_t)> work) {
  const at::ThreadLocalState state;
  in_ranges(count, static_cast<double>(count) * kLeastCost, [&](int64_t begin, int64_t end) {
    const at::ThreadLocalStateGuard guard(state);
    for (int64_t i = begin; i < end; ++i) {
      work(i);
    }
  });
}

}  // namespace paddle_compat
