// The cvt instruction.

#include <cmath>
#include <limits>

#include "ptx/instruction.h"

namespace cuda_sim::ptx {
namespace {

using Half = _Float16;

// Converted from and to float32 only, as nvcc does.
Step bfloat16_conversion(Instruction& in, bool to_bfloat16) {
  using Bits = std::uint32_t;
  if (!to_bfloat16) {
    return lanewise<Bits>(in, [](Bits bits) { return bits << 16U; });
  }
  return lanewise<float>(in, [](float value) {
    const auto bits = std::bit_cast<Bits>(value);
    return std::isnan(value) ? 0x7FFFU : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
  });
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
  return lanewise<From>(in, [](From value) { return static_cast<To>(value); });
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
  instruction.take("rn");  // the host's rounding
  if ((to == "bf16" && from == "f32") || (to == "f32" && from == "bf16")) {
    return bfloat16_conversion(instruction, to == "bf16");
  }
  return visit_type(to, [&]<class To>(To) {
    return visit_type(from, [&]<class From>(From) { return conversion<To, From>(instruction); });
  });
}

}  // namespace cuda_sim::ptx
