// One parsed instruction, and the means of turning it into a Step.

#pragma once

#include <algorithm>
#include <array>
#include <cfenv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ptx/warp.h"

namespace cuda_sim::ptx {

// Thrown for anything that the interpreter lacks. The parser adds the instruction's text.
struct Unsupported : std::exception {};

struct Instruction {
  std::string opcode;
  // A decoder removes those that it honours, and any that is left makes the instruction an error.
  std::vector<std::string> modifiers;
  // An operand in braces, such as {%r1, %r2}, has several slots.
  std::vector<std::vector<Slot>> operands;
  std::int64_t offset = 0;  // of an address

  Slot slot(size_t operand) const { return operands.at(operand).at(0); }

  bool take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

  // Types come last, the destination's before the source's.
  std::string take_last() {
    if (modifiers.empty()) {
      throw Unsupported();
    }
    std::string last = std::move(modifiers.back());
    modifiers.pop_back();
    return last;
  }
};

// Calls visitor(T{}) with the C++ type of a PTX integer type, such as "s32".
Step visit_integer(std::string_view type, const auto& visitor) {
  const auto sized = [&]<class Signed>(Signed) -> Step {
    return type[0] == 's' ? visitor(Signed{}) : visitor(std::make_unsigned_t<Signed>{});
  };
  const std::string_view bits = type.find_first_of("bsu") == 0 ? type.substr(1) : "";
  if (bits == "8" || bits == "16") {
    return bits == "8" ? sized(std::int8_t{}) : sized(std::int16_t{});
  }
  if (bits == "32" || bits == "64") {
    return bits == "32" ? sized(std::int32_t{}) : sized(std::int64_t{});
  }
  throw Unsupported();
}

inline bool is_float(std::string_view type) {
  return type == "f32" || type == "f64";
}

// The same for an integer type, f32 or f64.
Step visit_number(std::string_view type, const auto& visitor) {
  if (is_float(type)) {
    return type == "f32" ? visitor(float{}) : visitor(double{});
  }
  return visit_integer(type, visitor);
}

// Sets the first operand to function(the others) in each lane. `In` are the others' types.
template <class... In>
Step lanewise(const Instruction& instruction, auto function) {
  const auto& operands = instruction.operands;
  if (operands.size() != 1 + sizeof...(In) ||
      std::ranges::any_of(operands, [](const auto& slots) { return slots.size() != 1; })) {
    throw Unsupported();
  }
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> Step {
    return [function, target = operands[0][0], sources = std::array{operands[1 + kIndex][0]...}](
               Warp& warp, Lanes lanes) {
      const auto compute = [=, &warp](int lane) {
        warp.set(target, lane, function(warp.get<In>(sources[kIndex], lane)...));
      };
      if (lanes != kAllLanes) {
        for_each_lane(lanes, compute);
        return;
      }
      // The usual case, in a form that the compiler vectorises. No lane reads another's result.
#pragma GCC ivdep  // NOLINT(clang-diagnostic-unknown-pragmas)
      for (int lane = 0; lane < int{kWarpSize}; ++lane) {
        compute(lane);
      }
    };
  }(std::index_sequence_for<In...>{});
}

// Makes the Step of `decode` round as the instruction says: to nearest, or by .rz, .rm or .rp.
Step with_rounding(Instruction& instruction, const auto& decode) {
  instruction.take("rn");
  for (const auto& [modifier, mode] :
       {std::pair{"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}}) {
    if (instruction.take(modifier)) {
      const Step step = decode();
      if (!step) {
        throw Unsupported();
      }
      return [step, mode](Warp& warp, Lanes lanes) {
        std::fesetround(mode);
        step(warp, lanes);
        std::fesetround(FE_TONEAREST);
      };
    }
  }
  return decode();
}

// What .sat does to a float.
template <class T>
T clamp_to_unit(T value) {
  return value > 0 ? std::min(value, T{1}) : T{0};
}

struct Statement;

// Leaves the statement as it is if the opcode is not one of its own.
void decode_collective(Instruction& instruction, Statement& statement);

// Each returns an empty Step if the opcode is not one of its own.
Step decode_arithmetic(Instruction& instruction);
Step decode_conversion(Instruction& instruction);
Step decode_movement(Instruction& instruction);

}  // namespace cuda_sim::ptx
