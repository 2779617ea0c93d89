// Note [Huge pages]
// A large result is fresh memory, and faulting it in 4 KiB at a time costs several times as much as
// computing it. Many systems give 2 MiB pages only to memory that asks for them.

#pragma once

#include <cstddef>

namespace paddle_compat {

// For memory that we have just allocated. Does nothing for a small block, where the kernel has no
// such pages, and with PADDLE_COMPAT_HUGE_PAGES=0.
void ask_for_huge_pages(void* data, std::size_t bytes);

}  // namespace paddle_compat
