#include "ops/clip/bounds.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <string>

#include "core/checks.h"
#include "ops/clip/bound_math.h"
#include "ops/clip/bounds_cuda.h"
#include "ops/clip/clip_math.h"

namespace paddle_compat {
namespace {

template <class T>
std::array<Number, 2> range_of(T highest_minus = 0) {
  return {Number::of(std::numeric_limits<T>::lowest()),
          Number::of(std::numeric_limits<T>::max() - highest_minus)};
}

// Paddle fills in a finite value for an omitted bound, so infinities are clipped.
std::array<Number, 2> omitted_bounds(c10::ScalarType dtype, Version version) {
  switch (dtype) {
    case c10::kInt:
      return range_of<int32_t>(1 << 7);
    case c10::kLong:
      return range_of<int64_t>(int64_t{1} << 39);
    case c10::kHalf:
      return {Number::of(-65504.0), Number::of(65504.0)};
    default:
      return dtype == c10::kDouble && version == Version::k3_3 ? range_of<double>()
                                                               : range_of<float>();
  }
}

Number to_number(const at::Scalar& value) {
  if (value.isFloatingPoint()) {
    return Number::of(value.toDouble());
  }
  return value.type() == c10::kUInt64 ? Number::of(value.toUInt64()) : Number::of(value.toLong());
}

// The shortest text that reads back as the same value.
std::string to_text(Number number) {
  std::array<char, 32> text{};
  const auto written = number.is_integer ? std::to_chars(text.begin(), text.end(), number.integer)
                                         : std::to_chars(text.begin(), text.end(), number.real);
  return {text.begin(), written.ptr};
}

}  // namespace

Bounds::Bounds(std::string_view op, const at::Tensor& x, const OptionalScalar& min,
               const OptionalScalar& max, const OptionalTensor& min_tensor,
               const OptionalTensor& max_tensor, std::string_view version)
    : op_(op),
      x_(x),
      version_(parse_version(op, version)),
      sides_{choose("min", min, "min_tensor", min_tensor),
             choose("max", max, "max_tensor", max_tensor)} {
  check_dtype(op, {"x", x}, Clip::kDtypes);
}

Bounds::Side Bounds::choose(const char* number_name, const OptionalScalar& number,
                            const char* tensor_name, const OptionalTensor& tensor) const {
  if (tensor.has_value() && tensor->defined()) {
    check_real(op_, {tensor_name, *tensor});
    PADDLE_COMPAT_CHECK_SYMBOLIC(op_, tensor->sym_numel().sym_eq(1), tensor_name,
                                 " must have exactly one element, but its shape is ",
                                 tensor->sym_sizes());
    PADDLE_COMPAT_CHECK(op_, tensor->is_cpu() || tensor->device() == x_.device(), tensor_name,
                        " must be on x's device (", x_.device(), ") or the CPU, but it is on ",
                        tensor->device());
    return {.tensor = &*tensor};
  }
  if (number.has_value()) {
    check_real(op_, number_name, *number);
    return {.number = &*number};
  }
  return {};
}

c10::ScalarType Bounds::result_dtype() const {
  const auto is_float = [](const Side& side) {
    return side.tensor != nullptr ? side.tensor->is_floating_point()
                                  : side.number != nullptr && side.number->isFloatingPoint();
  };
  const bool promoted = version_ == Version::k3_3 && is_int(x_.scalar_type()) &&
                        std::ranges::any_of(sides_, is_float);
  return promoted ? c10::kFloat : x_.scalar_type();
}

std::array<elementwise::Uniform, 2> Bounds::resolve(c10::ScalarType dtype) const {
  const auto omitted = omitted_bounds(x_.scalar_type(), version_);
  std::array<BoundSource, 2> sources;
  for (size_t i = 0; i < sides_.size(); ++i) {
    const auto [number, tensor] = sides_[i];
    if (x_.is_meta() && (tensor != nullptr || (number != nullptr && number->isSymbolic()))) {
      return {};
    }
    if (tensor == nullptr) {
      sources[i].on_host = number == nullptr ? omitted[i] : to_number(*number);
    } else if (tensor->is_cpu()) {
      sources[i].on_host = to_number(tensor->item());
    } else {
      sources[i].on_device = tensor->const_data_ptr();
      sources[i].dtype = tensor->scalar_type();
    }
  }
  const BoundSource& min = sources[0];
  const BoundSource& max = sources[1];
  const bool through_float32 = version_ == Version::k2_3;
  if constexpr (kWithCuda) {
    if (min.on_device != nullptr || max.on_device != nullptr) {
      const at::Tensor both = at::empty({2}, x_.options().dtype(dtype));
      resolve_on_device(min, max, through_float32, both);
      return {both[0], both[1]};
    }
  }
  return visit_dtype<Clip::kDtypes>(dtype, [&]<class T>(T) -> std::array<elementwise::Uniform, 2> {
    const Interval<T> interval(min.on_host, max.on_host, through_float32);
    PADDLE_COMPAT_CHECK(op_, interval.valid,
                        "min <= max must hold, but got min = ", to_text(min.on_host),
                        " and max = ", to_text(max.on_host), " for ", dtype_name(dtype));
    return {at::Scalar(interval.lo), at::Scalar(interval.hi)};
  });
}

}  // namespace paddle_compat
