#include <ATen/ExpandUtils.h>
#include <ATen/ceil_div.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>
#include <bit>

#include "elementwise/cuda_loop.h"
#include "elementwise/cuda_sum.h"
#include "elementwise/cuda_sum_kernel.cuh"
#include "elementwise/launch.h"

namespace paddle_compat {

// The formula of the launch that adds partial sums.
struct PartialSum : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/1> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V sum) {
    return sum;
  }
};

namespace elementwise {
namespace {

// These do not follow the GPU at hand, so the order of a sum is the same on all.
constexpr int64_t kWantedBlocks = 2048;    // a few times what an H100 runs at once
constexpr int64_t kMostShares = 65535;     // CUDA's limit for gridDim.y
constexpr int64_t kCoalescedThreads = 16;  // along a row, which makes 256 bytes in packets
// Groups for each thread. Too few waste the block's own sum, and too many cost accuracy.
constexpr int64_t kFewestTerms = 4;
constexpr int64_t kUsualTerms = 8;
constexpr int64_t kMostTermsWithoutSharing =
    16;  // for fewer, a second launch costs more than it gains
constexpr int64_t kMostTerms = 32;

struct Axis {
  int64_t size;
  std::array<int64_t, kMaxOperands> strides;  // in bytes; 0 in the summed output if it is summed
};

struct Sum {
  const void* kernel;
  bool in_packets;
  c10::ScalarType dtype;  // the kernel's
  CudaOperands operands;
  int output;
  c10::SmallVector<Axis> axes;  // innermost first
  int64_t coalesced_threads = kCoalescedThreads;

  bool is_summed(const Axis& axis) const { return axis.strides[output] == 0; }

  int64_t lanes() const {
    return in_packets ? kPacketBytes / static_cast<int64_t>(c10::elementSize(dtype))
                      : kStridedElements;
  }

  int64_t row_groups() const { return at::ceil_div(axes[0].size, lanes()); }
};

int64_t power_of_two_from(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

int log2_from(int64_t count) {
  return std::countr_zero(static_cast<uint64_t>(power_of_two_from(count)));
}

SumAxis with_divider(const Axis& axis, unsigned index_bits) {
  const auto size = static_cast<uint64_t>(axis.size);
  const int shift = log2_from(axis.size);
  const __uint128_t excess = (uint64_t{1} << shift) - size;
  return {.size = size,
          .multiplier = static_cast<uint64_t>((excess << index_bits) / size) + 1,
          .shift = shift,
          .strides = axis.strides};
}

// How many threads of a block work on the same sums.
int64_t threads_per_sum(const Sum& sum, const SumLayout& layout) {
  const int64_t terms = layout.summed.count;
  const int64_t places = power_of_two_from(layout.kept.count);
  const int64_t spare = std::min(kSummingThreads / places, power_of_two_from(terms));
  const int64_t wanted = std::max(power_of_two_from(at::ceil_div(terms, kUsualTerms)), spare);
  if (layout.row_is_summed) {
    const int64_t fewest = std::min(power_of_two_from(layout.row_groups), sum.coalesced_threads);
    return std::clamp<int64_t>(wanted, fewest, kSummingThreads);
  }
  return std::min(wanted, kSummingThreads / std::min(places, sum.coalesced_threads));
}

bool stores_packets(const Sum& sum) {
  c10::SmallVector<int64_t> strides;
  for (const Axis& axis : sum.axes) {
    strides.push_back(axis.strides[sum.output]);
  }
  return !sum.is_summed(sum.axes[0]) &&
         moves_in_packets(sum.operands.tensors[sum.output], strides, sum.dtype);
}

SumLayout layout_of(const Sum& sum) {
  SumLayout layout{.output = sum.output,
                   .row_is_summed = sum.is_summed(sum.axes[0]),
                   .stores_packets = stores_packets(sum),
                   .row_length = sum.axes[0].size,
                   .row_groups = sum.row_groups(),
                   .kept = {},
                   .summed = {}};
  TORCH_CHECK(sum.axes.size() <= layout.axes.size(),
              "paddle_compat: a gradient on CUDA has over 2^40 terms");
  auto axes = sum.axes;
  axes[0].size = layout.row_groups;
  for (int i = 0; i < kMaxOperands; ++i) {
    layout.lane_strides[i] = axes[0].strides[i] * (sum.in_packets ? 1 : layout.row_groups);
    axes[0].strides[i] *= sum.in_packets ? sum.lanes() : 1;
  }
  int next = 0;
  for (const bool summed : {false, true}) {
    SumRange& range = summed ? layout.summed : layout.kept;
    range.first_axis = next;
    for (const Axis& axis : axes) {
      if (sum.is_summed(axis) == summed) {
        layout.axes[next++] = with_divider(axis, sum.in_packets ? 32 : 64);
        range.count *= axis.size;
      }
    }
    range.end_axis = next;
  }
  layout.summed.log2_threads = log2_from(threads_per_sum(sum, layout));
  layout.kept.log2_threads = log2_from(kSummingThreads) - layout.summed.log2_threads;
  return layout;
}

dim3 grid_of(const SumLayout& layout) {
  const auto steps = [](const SumRange& range) {
    return at::ceil_div(range.count, int64_t{1} << range.log2_threads);
  };
  const int64_t parts = steps(layout.kept);
  const int64_t terms = steps(layout.summed);
  TORCH_CHECK(parts <= INT32_MAX, "paddle_compat: a gradient on CUDA has too many terms");
  int64_t shares = 1;
  if (terms > kMostTermsWithoutSharing) {
    shares =
        std::clamp(kWantedBlocks / parts, at::ceil_div(terms, kMostTerms), terms / kFewestTerms);
  }
  return {static_cast<unsigned>(parts), static_cast<unsigned>(std::min(shares, kMostShares))};
}

void launch_sum(const void* kernel, dim3 grid, CudaOperands operands, SumLayout layout) {
  std::array<void*, 2> arguments{&operands, &layout};
  C10_CUDA_CHECK(cudaLaunchKernel(kernel, grid, kSummingThreads, arguments.data(),
                                  /*sharedMem=*/0, c10::cuda::getCurrentCUDAStream()));
}

const void* partial_sum_kernel(c10::ScalarType dtype) {
  return dtype == c10::kFloat
             ? reinterpret_cast<const void*>(&summing_strided_kernel<PartialSum, float>)
             : reinterpret_cast<const void*>(&summing_strided_kernel<PartialSum, double>);
}

// NOLINTNEXTLINE(misc-no-recursion): each level has a small fraction of the terms
void run_sum(Sum sum) {
  SumLayout layout = layout_of(sum);
  const dim3 grid = grid_of(layout);
  if (grid.y == 1) {
    launch_sum(sum.kernel, grid, sum.operands, layout);
    return;
  }
  // The partial sums are dense, with the kept axes inside the shares. They are few and in the
  // cache, so adding them needs many threads more than it needs coalesced loads.
  const auto dtype = compute_dtype(sum.dtype);
  Sum rest{.kernel = partial_sum_kernel(dtype),
           .in_packets = false,
           .dtype = dtype,
           .operands = {},
           .output = 0,
           .axes = {},
           .coalesced_threads = 1};
  auto bytes = static_cast<int64_t>(c10::elementSize(dtype));
  for (Axis& axis : sum.axes) {
    if (!sum.is_summed(axis)) {
      rest.axes.push_back({.size = axis.size, .strides = {axis.strides[sum.output], bytes}});
      axis.strides[sum.output] = bytes;
      bytes *= axis.size;
    }
  }
  rest.axes.push_back({.size = grid.y, .strides = {0, bytes}});
  const at::Tensor partial_sums =
      at::empty({grid.y * bytes}, at::device(at::kCUDA).dtype(at::kByte));
  CudaOperand& target = sum.operands.tensors[sum.output];
  rest.operands.tensors[0] = target;
  target = {.data = static_cast<char*>(partial_sums.mutable_data_ptr()),
            .dtype = dtype,
            .repeats = false};
  rest.operands.tensors[1] = target;
  layout = layout_of(sum);
  layout.share_stride = bytes;
  launch_sum(sum.kernel, grid, sum.operands, layout);
  run_sum(rest);
}

// `tensors` are the outputs and then the inputs. An undefined output is not stored.
Sum describe_sum(const CudaKernel& kernel, const Call& call, c10::ArrayRef<at::Tensor> tensors,
                 int output) {
  // The iterator only sorts and merges the axes. Its first tensor decides their order.
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).check_all_same_device(false);
  config.add_const_input(**std::ranges::max_element(
      call.inputs, {}, [](const at::Tensor* input) { return input->numel(); }));
  for (const at::Tensor& tensor : tensors) {
    config.add_const_input(tensor.defined() ? tensor : tensors[output]);
  }
  const at::TensorIterator iter = config.build();

  Sum sum{.kernel = nullptr,
          .in_packets = true,
          .dtype = call.dtype,
          .operands = operands_of(iter, /*first=*/1, call.dtype, call.uniforms),
          .output = output,
          .axes = c10::SmallVector<Axis>(iter.ndim())};
  bool in_packets = iter.shape()[0] % sum.lanes() == 0 && iter.can_use_32bit_indexing();
  for (int i = 0; i < std::ssize(tensors); ++i) {
    const at::IntArrayRef strides = iter.strides(i + 1);
    for (int axis = 0; axis < iter.ndim(); ++axis) {
      sum.axes[axis].size = iter.shape()[axis];
      sum.axes[axis].strides[i] = strides[axis];
    }
    if (!tensors[i].defined()) {
      sum.operands.tensors[i].data = nullptr;
    } else if (i != output) {
      in_packets = in_packets && moves_in_packets(sum.operands.tensors[i], strides, call.dtype);
    }
  }
  sum.in_packets = in_packets;
  sum.kernel = in_packets ? kernel.vectorized_sum : kernel.strided_sum;
  TORCH_INTERNAL_ASSERT(sum.kernel != nullptr, "the formula needs kIsSummed");
  return sum;
}

}  // namespace

void sum_on_cuda(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out,
                 const at::Tensor& other_output) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const int output = which == Outputs::kSecond ? 1 : 0;
  c10::SmallVector<at::Tensor, kMaxOperands> tensors(kernels.arity.outputs, other_output);
  at::DimVector shape(other_output.defined() ? other_output.sizes() : out.sizes());
  c10::SmallVector<const at::Tensor*, kMaxInputs> inputs;
  for (const at::Tensor* input : call.inputs) {
    const bool is_readable = can_access(*input, call.dtype, out.device());
    inputs.push_back(&tensors.emplace_back(is_readable ? *input : input->to(call.dtype)));
    shape = at::infer_size_dimvector(shape, input->sizes());
  }
  tensors[output] = out.expand(shape);
  const Call readable{.dtype = call.dtype, .inputs = inputs, .uniforms = call.uniforms};

  const int64_t terms = tensors[output].numel();
  if (terms == 0) {
    out.zero_();
  } else if (terms > out.numel()) {
    const c10::cuda::CUDAGuard guard(out.device());
    const CudaKernel kernel = kernels.find_cuda(kernels.formula, call.dtype, Outputs::kAll);
    run_sum(describe_sum(kernel, readable, tensors, output));
  } else if (other_output.defined()) {
    launch(kernels, Outputs::kAll, readable, {&tensors.front(), &tensors[1]});
  } else {
    launch(kernels, which, readable, {&tensors[output]});
  }
}

}  // namespace elementwise
}  // namespace paddle_compat
