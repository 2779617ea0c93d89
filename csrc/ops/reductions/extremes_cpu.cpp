#include <array>
#include <cmath>
#include <functional>

#include "elementwise/simd_memory.h"
#include "ops/reductions/extremes.h"

namespace paddle_compat {
namespace {

using std::int64_t;

template <class T, bool kTakesLarger>
class Extreme {
 public:
  [[gnu::flatten]] static void of_rows(const T* x, Spaced rows, Spaced columns, T* out) {
    const auto for_each_row = [&](const auto& of_row) {
      for (int64_t row = 0; row < rows.count; ++row) {
        out[row] = static_cast<T>(of_row(x + (row * rows.step), columns));
      }
    };
    if (columns.count < kLanes) {
      for_each_row(of_scalars);
    } else if (columns.step == 1) {
      for_each_row(of_vectors</*kIsDense=*/true>);
    } else {
      for_each_row(of_vectors</*kIsDense=*/false>);
    }
  }

 private:
  using Number = ComputeType<T>;
  using V = simd::Vec<Number>;
  static constexpr int kLanes = simd::kLanes<Number>;
  static constexpr bool kHasNans = std::is_floating_point_v<Number>;

  // In this form it is one x86 instruction.
  template <class U>
  static U better(U a, U b) {
    if constexpr (kTakesLarger) {
      return a > b ? a : b;
    } else {
      return a < b ? a : b;
    }
  }

  static Number of_scalars(const T* row, Spaced columns) {
    Number best = row[0];
    for (int64_t i = 0; i < columns.count; ++i) {
      const Number next = row[i * columns.step];
      if (kHasNans && std::isnan(next)) {
        return next;
      }
      best = better(best, next);
    }
    return best;
  }

  template <size_t... kLane>
  static V gather(const T* first, int64_t step, std::index_sequence<kLane...>) {
    using Word = std::conditional_t<std::is_arithmetic_v<T>, T, std::uint16_t>;
    const simd::Vec<Word, kLanes> words{simd::read<Word>(first + (int64_t{kLane} * step))...};
    return simd::load(std::bit_cast<std::array<T, kLanes>>(words).data());
  }

  // Each step combines the lanes that are kDistance apart, until all hold the same value.
  template <int kDistance = kLanes / 2, class Combine>
  static Number across_lanes(V lanes, const Combine& combine) {
    if constexpr (kDistance == 0) {
      return lanes[0];
    } else {
      const V swapped = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
        return __builtin_shufflevector(lanes, lanes, (kLane ^ kDistance)...);
      }(std::make_integer_sequence<int, kLanes>{});
      return across_lanes<kDistance / 2>(combine(swapped, lanes), combine);
    }
  }

  // A sum is the cheapest way to notice a NaN. Infinities of both signs also make it NaN, so the
  // scalar loop then has the last word.
  template <bool kIsDense>
  static Number of_vectors(const T* row, Spaced columns) {
    const auto load = [&](int64_t i) {
      return kIsDense ? simd::load(row + i)
                      : gather(row + (i * columns.step), columns.step,
                               std::make_index_sequence<kLanes>{});
    };
    // It starts from the last whole vector, which covers the elements that the loops leave.
    V best = load(columns.count - kLanes);
    V sum = best;  // NOLINT(misc-const-correctness): only integers leave it alone
    int64_t i = 0;
    constexpr int kBlock = 4 * kLanes;
    for (; i + kBlock <= columns.count; i += kBlock) {
      // The hardware's prefetcher stops at each page boundary.
      constexpr int kLine = 64 / sizeof(T);
      for (int line = 0; kIsDense && line < kBlock; line += kLine) {
        __builtin_prefetch(row + i + line + (16 * kLine));
      }
      const V a = load(i);
      const V b = load(i + kLanes);
      const V c = load(i + (int64_t{2} * kLanes));
      const V d = load(i + (int64_t{3} * kLanes));
      best = better(best, better(better(a, b), better(c, d)));
      if constexpr (kHasNans) {
        sum += (a + b) + (c + d);
      }
    }
    for (; i + kLanes < columns.count; i += kLanes) {
      const V next = load(i);
      best = better(best, next);
      if constexpr (kHasNans) {
        sum += next;
      }
    }
    if (kHasNans && std::isnan(across_lanes(sum, std::plus{}))) {
      return of_scalars(row, columns);
    }
    return across_lanes(best, better<V>);
  }
};

}  // namespace

template <elementwise::Isa kIsa>
void extremes_of_rows(c10::ScalarType dtype, bool takes_larger, const void* x, Spaced rows,
                      Spaced columns, void* out) {
  visit_dtype<Dtypes::kFloatsAndInts>(dtype, [&]<class T>(T) {
    const auto of_rows = takes_larger ? Extreme<T, true>::of_rows : Extreme<T, false>::of_rows;
    of_rows(static_cast<const T*>(x), rows, columns, static_cast<T*>(out));
  });
}

template void extremes_of_rows<elementwise::kCompiledIsa>(c10::ScalarType, bool, const void*,
                                                          Spaced, Spaced, void*);

}  // namespace paddle_compat
