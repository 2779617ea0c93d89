// The Paddle releases whose rules an operator's `version` argument selects.

#pragma once

#include <cstdint>
#include <string_view>

#include "core/checks.h"

namespace paddle_compat {

enum class Version : std::uint8_t { k2_3, k2_6, k3_3 };

inline Version parse_version(std::string_view op, std::string_view version) {
  if (version == "2.6") {
    return Version::k2_6;
  }
  PADDLE_COMPAT_CHECK(op, version == "2.3" || version == "3.3",
                      R"(version must be "2.3", "2.6" or "3.3", but it is ")", version, '"');
  return version == "2.3" ? Version::k2_3 : Version::k3_3;
}

}  // namespace paddle_compat
