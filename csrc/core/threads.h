// Runs work on torch's threads. at::parallel_for is serial unless its caller is built with OpenMP.

#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace paddle_compat {

// Calls work(i) for each i below `count`, with the caller's thread-local state.
void on_threads(std::int64_t count, c10::function_ref<void(std::int64_t)> work);

}  // namespace paddle_compat
