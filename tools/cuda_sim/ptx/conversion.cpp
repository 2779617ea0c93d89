// The cvt instruction.

#include <cmath>
#include <limits>

#include "ptx/instruction.h"

namespace cuda_sim::ptx {
namespace {

using Half = _Float16;

using Bits = std::uint32_t;

Bits to_bfloat16(float value) {
  const auto bits = std::bit_cast<Bits>(value);
  return std::isnan(value) ? 0x7FFFU : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
}

// Of the two floats around an inexact value this takes the odd one, which is never a tie, so the
// second rounding goes the way that a single one would.
Bits double_to_bfloat16(double value) {
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<Bits>(nearest);
  if (std::isfinite(nearest) && nearest != value && bits % 2 == 0) {
    bits = std::fabs(nearest) < std::fabs(value) ? bits + 1 : bits - 1;
  }
  return to_bfloat16(std::bit_cast<float>(bits));
}

Bits to_half(float value) {
  return std::bit_cast<std::uint16_t>(static_cast<Half>(value));
}

// Those with bfloat16, and those that make a pair. Empty for any other.
Step special_conversion(Instruction& in, std::string_view to, std::string_view from) {
  if (from == "bf16" && is_float(to)) {
    const auto widen = [](Bits bits) { return std::bit_cast<float>(bits << 16U); };
    return to == "f32" ? lanewise<Bits>(in, widen)
                       : lanewise<Bits>(in, [=](Bits bits) { return double{widen(bits)}; });
  }
  if (to == "bf16" && is_float(from) && in.take("rn")) {
    return from == "f32" ? lanewise<float>(in, to_bfloat16)
                         : lanewise<double>(in, double_to_bfloat16);
  }
  if (to.ends_with("f16x2") && from == "f32" && in.take("rn")) {
    const auto narrow = to == "f16x2" ? to_half : to_bfloat16;
    return lanewise<float, float>(
        in, [narrow](float high, float low) { return (narrow(high) << 16U) | narrow(low); });
  }
  return {};
}

// `value` is a whole number, an infinity or NaN.
template <class To, class From>
To saturated(double value) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(value)) {
    const bool has_64_bits = sizeof(To) == 8 || sizeof(From) == 8;
    return has_64_bits ? static_cast<To>(Word{1} << ((8 * sizeof(To)) - 1)) : 0;
  }
  if (value >= std::ldexp(1.0, Limits::digits)) {
    return Limits::max();
  }
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(value);
}

// The ways to round to a whole number.
constexpr std::array<std::pair<std::string_view, double (*)(double)>, 4> kRoundings{{
    {"rzi", [](double value) { return std::trunc(value); }},
    {"rni", [](double value) { return std::nearbyint(value); }},
    {"rmi", [](double value) { return std::floor(value); }},
    {"rpi", [](double value) { return std::ceil(value); }},
}};

template <class To, class From>
Step conversion(Instruction& in) {
  if constexpr (!std::is_integral_v<From>) {
    for (const auto& [modifier, round] : kRoundings) {
      if (in.take(modifier)) {
        return lanewise<From>(in, [round](From value) {
          const double whole = round(static_cast<double>(value));
          if constexpr (std::is_integral_v<To>) {
            return saturated<To, From>(whole);
          } else {
            return static_cast<To>(whole);
          }
        });
      }
    }
  }
  if constexpr (std::is_floating_point_v<To> && std::is_same_v<To, From>) {
    if (in.take("sat")) {
      return lanewise<From>(in, clamp_to_unit<From>);
    }
  }
  return with_rounding(
      in, [&] { return lanewise<From>(in, [](From value) { return static_cast<To>(value); }); });
}

Step visit_type(std::string_view type, const auto& visitor) {
  return type == "f16" ? visitor(Half{}) : visit_number(type, visitor);
}

}  // namespace

Step decode_conversion(Instruction& instruction) {
  if (instruction.opcode != "cvt") {
    return {};
  }
  const std::string from = instruction.take_last();
  const std::string to = instruction.take_last();
  if (Step step = special_conversion(instruction, to, from)) {
    return step;
  }
  return visit_type(to, [&]<class To>(To) {
    return visit_type(from, [&]<class From>(From) { return conversion<To, From>(instruction); });
  });
}

}  // namespace cuda_sim::ptx
