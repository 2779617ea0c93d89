// The CPU kernel of max and min, for rows whose elements are evenly spaced in memory.

#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "elementwise/isa.h"

namespace paddle_compat {

// Evenly spaced elements. The step counts elements.
struct Spaced {
  std::int64_t count = 1;
  std::int64_t step = 1;
};

// Writes the largest or smallest element of each row, or NaN if it has one, to consecutive places.
template <elementwise::Isa kIsa>
void extremes_of_rows(c10::ScalarType dtype, bool takes_larger, const void* x, Spaced rows,
                      Spaced columns, void* out);

}  // namespace paddle_compat
