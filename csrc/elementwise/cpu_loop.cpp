// Note [Tiles]
// Kernels see contiguous memory only. A strided or broadcast operand is copied to or from a buffer
// small enough to stay in the L1 cache, one tile at a time. A tile spans several rows where rows
// are short, so that a slice such as boxes[:, :2] still fills the vectors.

#include "elementwise/cpu_loop.h"

#include <ATen/Version.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/subnormals.h"

namespace paddle_compat::elementwise {
namespace {

constexpr int kMaxOperands = kMaxOutputs + kMaxInputs;
constexpr int64_t kTileBytes = 4096;
// From this length on, a kernel call for each contiguous row is cheaper than copying the rows.
constexpr int64_t kLongRow = 64;
constexpr int64_t kGatheredElements = 256;

struct Tile {
  int64_t columns;
  int64_t rows;

  bool operator==(const Tile&) const = default;
};

struct Strided {
  char* data;
  int64_t column_step;  // in bytes
  int64_t row_step;
};

// Elements are only moved here, so Word is any type of their size.
template <class Word>
class TiledLoop {
 public:
  TiledLoop(const at::TensorIteratorBase& iter, CpuKernel kernel, const void* uniforms)
      : outputs_(iter.noutputs()),
        operands_(iter.ntensors()),
        kernel_(kernel),
        uniforms_(uniforms) {}

  void operator()(char** data, const int64_t* strides, int64_t columns, int64_t rows) const {
    const KeepSubnormals guard;  // on whichever thread this runs
    const auto is_contiguous_row = [](int64_t stride) { return stride == kSize; };
    const auto can_be_read = [](int64_t stride) { return stride == kSize || stride == 0; };
    if (columns >= kLongRow && std::all_of(strides, strides + outputs_, is_contiguous_row) &&
        std::all_of(strides + outputs_, strides + operands_, can_be_read)) {
      run_rows(data, strides, columns, rows);
      return;
    }
    // A tile with a strided operand is kept short, because no other operand is prefetched while
    // that one is copied.
    const bool gathers =
        std::any_of(strides, strides + operands_, [](int64_t stride) { return stride > kSize; });
    const int64_t elements = gathers ? kGatheredElements : kTileElements;
    const Tile full{.columns = std::min(columns, elements),
                    .rows = std::max<int64_t>(1, elements / columns)};
    std::array<Buffer, kMaxOperands> buffers;
    std::array<Strided, kMaxOperands> operands{};
    for (int64_t row = 0; row < rows; row += full.rows) {
      for (int64_t column = 0; column < columns; column += full.columns) {
        for (int i = 0; i < operands_; ++i) {
          const int64_t row_step = strides[operands_ + i];
          operands[i] = {.data = data[i] + (row * row_step) + (column * strides[i]),
                         .column_step = strides[i],
                         .row_step = row_step};
        }
        run_tile({.columns = std::min(full.columns, columns - column),
                  .rows = std::min(full.rows, rows - row)},
                 operands, buffers);
      }
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(Word);
  static constexpr int64_t kTileElements = kTileBytes / kSize;

  // NOLINTNEXTLINE(*-member-init): `bytes` is written before it is read
  struct Buffer {
    alignas(64) std::array<char, kTileBytes> bytes;
    // What it holds. A broadcast operand is the same from tile to tile, and is copied once.
    const char* source = nullptr;
    Tile tile{};
  };

  static bool is_contiguous(const Strided& operand, Tile tile) {
    return operand.column_step == kSize &&
           (tile.rows == 1 || operand.row_step == tile.columns * kSize);
  }

  static Strided packed(char* data, Tile tile) {
    return {.data = data, .column_step = kSize, .row_step = tile.columns * kSize};
  }

  [[gnu::always_inline]] static void copy_run(const char* __restrict source, int64_t source_step,
                                              char* __restrict target, int64_t target_step,
                                              int64_t count) {
#pragma GCC unroll 8
    for (int64_t at = 0; at < count; ++at) {
      Word word;
      std::memcpy(&word, source + (at * source_step), kSize);
      std::memcpy(target + (at * target_step), &word, kSize);
    }
  }

  static void copy_row(const char* source, int64_t source_step, char* target, int64_t target_step,
                       int64_t count) {
    // With the steps known, the compiler uses vectors: for a broadcast, and for boxes[:, 0::2].
    if (target_step == kSize && source_step == kSize) {
      std::memcpy(target, source, count * kSize);
    } else if (target_step == kSize && source_step == 0) {
      copy_run(source, 0, target, kSize, count);
    } else if (target_step == kSize && source_step == 2 * kSize) {
      // The next tile, since the hardware's prefetcher stops at each page boundary.
      for (int64_t ahead = 0; ahead < 2 * kSize * count; ahead += 64) {
        __builtin_prefetch(source + (2 * kSize * count) + ahead);
      }
      copy_run(source, 2 * kSize, target, kSize, count);
    } else {
      constexpr int64_t kRun = 32 / kSize;
      for (int64_t done = 0; done < count; done += kRun) {
        __builtin_prefetch(source + ((done + (24 * kRun)) * source_step));
        copy_run(source + (done * source_step), source_step, target + (done * target_step),
                 target_step, std::min(kRun, count - done));
      }
    }
  }

  static void copy(Strided from, Strided to, Tile tile) {
    if (tile.columns < 8 && tile.columns < tile.rows) {
      // The longer side makes the better inner loop.
      std::swap(from.column_step, from.row_step);
      std::swap(to.column_step, to.row_step);
      std::swap(tile.columns, tile.rows);
    }
    for (int64_t row = 0; row < tile.rows; ++row) {
      copy_row(from.data + (row * from.row_step), from.column_step, to.data + (row * to.row_step),
               to.column_step, tile.columns);
    }
  }

  // An input that is one value along a row, such as a broadcast column, is passed as repeated.
  void run_rows(char** data, const int64_t* strides, int64_t columns, int64_t rows) const {
    // NOLINTNEXTLINE(*-member-init): each is written before it is read
    alignas(64) std::array<std::array<char, kRepeatedBytes>, kMaxOperands> copies;
    std::array<char*, kMaxOperands> starts{};
    for (int64_t row = 0; row < rows; ++row) {
      unsigned repeated = 0;
      for (int i = 0; i < operands_; ++i) {
        starts[i] = data[i] + (row * strides[operands_ + i]);
        if (strides[i] == 0) {
          copy_run(starts[i], 0, copies[i].data(), kSize, kRepeatedBytes / kSize);
          starts[i] = copies[i].data();
          repeated |= 1U << static_cast<unsigned>(i);
        }
      }
      kernel_(starts.data(), uniforms_, columns, repeated);
    }
  }

  void run_tile(Tile tile, const std::array<Strided, kMaxOperands>& operands,
                std::array<Buffer, kMaxOperands>& buffers) const {
    std::array<char*, kMaxOperands> contiguous{};
    for (int i = 0; i < operands_; ++i) {
      if (is_contiguous(operands[i], tile)) {
        contiguous[i] = operands[i].data;
        continue;
      }
      Buffer& buffer = buffers[i];
      contiguous[i] = buffer.bytes.data();
      if (i >= outputs_ && (buffer.source != operands[i].data || buffer.tile != tile)) {
        copy(operands[i], packed(contiguous[i], tile), tile);
        buffer.source = operands[i].data;
        buffer.tile = tile;
      }
    }
    kernel_(contiguous.data(), uniforms_, tile.columns * tile.rows, /*repeated=*/0);
    for (int i = 0; i < outputs_; ++i) {
      if (contiguous[i] != operands[i].data) {
        copy(packed(contiguous[i], tile), operands[i], tile);
      }
    }
  }

  int outputs_;
  int operands_;
  CpuKernel kernel_;
  const void* uniforms_;
};

Isa detect_isa() {
#ifdef __x86_64__
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") {
    return Isa::kAvx512;
  }
  if (capability == "AVX2") {
    return Isa::kAvx2;
  }
#endif
  return Isa::kBaseline;
}

}  // namespace

Isa cpu_isa() {
  static const Isa isa = detect_isa();
  return isa;
}

void cpu_loop(at::TensorIteratorBase& iter, CpuKernel kernel, const void* uniforms) {
  switch (iter.element_size(0)) {
    case 2:
      iter.for_each(TiledLoop<uint16_t>(iter, kernel, uniforms));
      break;
    case 4:
      iter.for_each(TiledLoop<uint32_t>(iter, kernel, uniforms));
      break;
    default:
      iter.for_each(TiledLoop<uint64_t>(iter, kernel, uniforms));
  }
}

}  // namespace paddle_compat::elementwise
