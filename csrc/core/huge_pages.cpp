#include "core/huge_pages.h"

#include <c10/util/env.h>
#include <sys/mman.h>

#include <memory>

namespace paddle_compat {

void ask_for_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  static const bool enabled = c10::utils::get_env("PADDLE_COMPAT_HUGE_PAGES") != "0";
  // Whole pages inside the block only, since its neighbours are not ours.
  if (enabled && bytes >= 2 * kHugePage &&
      std::align(kHugePage, kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes - (bytes % kHugePage), MADV_HUGEPAGE);  // a refusal does no harm
  }
}

}  // namespace paddle_compat
