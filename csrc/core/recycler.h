// Note [Recycled results]
// glibc often fails to reuse a large aligned block, or returns it to the kernel between two calls.
// Faulting its pages in again then costs more than an elementwise operator does. So the last four
// freed CPU results of 1 to 16 MiB, and the last eight of 128 KiB to 1 MiB, are kept for the next
// result of the same size.

#pragma once

#include <c10/core/Allocator.h>

namespace paddle_compat {

// Null for other sizes, under a custom CPU allocator, and with PADDLE_COMPAT_RECYCLE=0.
c10::Allocator* recycler_for(size_t bytes);

}  // namespace paddle_compat
