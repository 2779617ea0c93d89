// Arithmetic, logic and comparisons.

#include <cmath>
#include <functional>
#include <map>

#include "ptx/instruction.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

// Twice as wide as T at least, and unsigned, so that arithmetic wraps.
template <class T>
using WideFor = std::conditional_t<sizeof(T) == sizeof(Word), __uint128_t, Word>;

// PTX orders -0 below +0, and returns the other operand for a NaN.
template <class T>
T float_min(T a, T b) {
  const T negative_one = std::signbit(a) ? a : b;
  return a == b ? negative_one : std::fmin(a, b);
}

template <class T>
T flush_subnormal(T value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(T{0}, value) : value;
}

// lanewise, with the modifiers .ftz and .sat.
template <class... T>
Step float_lanewise(Instruction& in, auto function) {
  const bool flushes = in.take("ftz");
  const bool saturates = in.take("sat");
  if (!flushes && !saturates) {
    return lanewise<T...>(in, function);
  }
  return lanewise<T...>(in, [=](T... values) {
    const auto result =
        flushes ? flush_subnormal(function(flush_subnormal(values)...)) : function(values...);
    return saturates ? clamp_to_unit(result) : result;
  });
}

template <class T>
Step float_arithmetic(Instruction& in) {
  // An approximation gets the host's result, which is within the error that PTX allows.
  in.take("approx");
  in.take("full");
  if ((in.opcode == "min" || in.opcode == "max") && in.take("NaN")) {
    return lanewise<T, T>(in, [sign = T(in.opcode == "min" ? 1 : -1)](T a, T b) {
      return std::isunordered(a, b) ? a + b : sign * float_min(sign * a, sign * b);
    });
  }
  const std::map<std::string_view, T (*)(T)> unary{
      {"neg", [](T a) { return -a; }},
      {"abs", [](T a) { return std::fabs(a); }},
      {"rcp", [](T a) { return 1 / a; }},
      {"sqrt", [](T a) { return std::sqrt(a); }},
      {"rsqrt", [](T a) { return static_cast<T>(1 / std::sqrt(double{a})); }},
      {"ex2", [](T a) { return std::exp2(a); }},
      {"lg2", [](T a) { return std::log2(a); }},
      {"tanh", [](T a) { return std::tanh(a); }},
  };
  const std::map<std::string_view, T (*)(T, T)> binary{
      {"add", [](T a, T b) { return a + b; }},
      {"sub", [](T a, T b) { return a - b; }},
      {"mul", [](T a, T b) { return a * b; }},
      {"div", [](T a, T b) { return a / b; }},
      {"min", float_min<T>},
      {"max", [](T a, T b) { return -float_min(-a, -b); }},
      {"copysign", [](T sign, T size) { return std::copysign(size, sign); }},
  };
  if (in.opcode == "fma") {
    return float_lanewise<T, T, T>(in, [](T a, T b, T c) { return std::fma(a, b, c); });
  }
  if (unary.contains(in.opcode)) {
    return float_lanewise<T>(in, unary.at(in.opcode));
  }
  return binary.contains(in.opcode) ? float_lanewise<T, T>(in, binary.at(in.opcode)) : Step();
}

template <class T>
Step multiply(Instruction& in) {
  using Wide = WideFor<T>;
  const bool adds = in.opcode == "mad";
  const unsigned shift = in.take("hi") ? 8 * sizeof(T) : 0;
  // A register's own type decides how many of its bits are read, so these two need no more.
  in.take("lo");
  in.take("wide");
  const auto product = [shift](T a, T b) { return static_cast<Word>(Wide(a) * Wide(b) >> shift); };
  return adds ? lanewise<T, T, Word>(in, [=](T a, T b, Word c) { return product(a, b) + c; })
              : lanewise<T, T>(in, product);
}

template <class T>
Step logic(Instruction& in) {
  if (in.opcode == "not") {
    return lanewise<T>(in, [](T a) { return ~static_cast<Word>(a); });
  }
  if (in.opcode == "and") {
    return lanewise<T, T>(in, std::bit_and<T>());
  }
  if (in.opcode == "or") {
    return lanewise<T, T>(in, std::bit_or<T>());
  }
  return in.opcode == "xor" ? lanewise<T, T>(in, std::bit_xor<T>()) : Step();
}

template <class T>
Step bit_operation(Instruction& in) {
  using Wide = WideFor<T>;
  using Count = std::uint32_t;
  constexpr Count kBits = 8 * sizeof(T);
  if (in.opcode == "shl") {
    return lanewise<T, Count>(in, [=](T a, Count n) { return T(Wide(a) << std::min(n, kBits)); });
  }
  if (in.opcode == "shr") {  // a signed T brings ones into the upper bits of Wide
    return lanewise<T, Count>(in, [=](T a, Count n) { return T(Wide(a) >> std::min(n, kBits)); });
  }
  if (in.opcode == "clz") {
    return lanewise<T>(in, [](T a) { return std::countl_zero(std::make_unsigned_t<T>(a)); });
  }
  if (in.opcode == "popc") {
    return lanewise<T>(in, [](T a) { return std::popcount(std::make_unsigned_t<T>(a)); });
  }
  if (in.opcode == "brev") {
    return lanewise<T>(in, [](T a) {
      Word reversed = 0;
      for (Count bit = 0; bit < kBits; ++bit) {
        reversed = (reversed << 1U) | ((Word(a) >> bit) & 1U);
      }
      return reversed;
    });
  }
  if (in.opcode ==
      "bfind") {  // the highest bit that is not a sign, or the shift that puts it on top
    return lanewise<T>(in, [as_shift = in.take("shiftamt")](T a) {
      const Count width = std::bit_width(std::cmp_less(a, 0) ? ~Word(a) : Word(a));
      return as_shift && width != 0 ? kBits - width : width - 1;
    });
  }
  if (in.opcode == "shf" && in.take("wrap")) {  // shifts a pair of registers
    const bool left = in.take_last() == "l";
    return lanewise<Count, Count, Count>(in, [left](Count low, Count high, Count n) {
      return static_cast<Count>(((Word{high} << 32U) | low) >> (left ? 32 - (n % 32) : n % 32));
    });
  }
  if (in.opcode == "bfe") {
    return lanewise<T, Count, Count>(in, [=](T a, Count start, Count length) {
      const Count unused = kBits - std::min(length, kBits);
      const auto on_top = T(Wide(a) >> std::min(start, kBits) << unused);
      return T(Wide(on_top) >> unused);
    });
  }
  if (in.opcode == "bfi") {
    return lanewise<T, T, Count, Count>(in, [=](T field, T base, Count start, Count length) {
      const Wide mask = ((Wide(1) << std::min(length, kBits)) - 1) << std::min(start, kBits);
      return T((Wide(base) & ~mask) | ((Wide(field) << std::min(start, kBits)) & mask));
    });
  }
  return logic<T>(in);
}

// PTX leaves the result of a division by zero open, so no kernel may depend on one.
template <class T>
Step divide(Instruction& in) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, Word>;  // for the lowest over -1
  return lanewise<T, T>(in, [wants_remainder = in.opcode == "rem"](T a, T b) {
    if (b == 0) {
      throw Error(cudaErrorLaunchFailure, "an integer division by zero");
    }
    return static_cast<T>(wants_remainder ? Wide{a} % Wide{b} : Wide{a} / Wide{b});
  });
}

template <class T>
Step integer_arithmetic(Instruction& in) {
  if (in.opcode == "div" || in.opcode == "rem") {
    return divide<T>(in);
  }
  if (in.opcode == "add") {
    return lanewise<T, T>(in, [](T a, T b) { return Word(a) + Word(b); });
  }
  if (in.opcode == "sub") {
    return lanewise<T, T>(in, [](T a, T b) { return Word(a) - Word(b); });
  }
  if (in.opcode == "neg") {
    return lanewise<T>(in, [](T a) { return -Word(a); });
  }
  if (in.opcode == "abs") {
    return lanewise<T>(in, [](T a) { return std::cmp_less(a, 0) ? -Word(a) : Word(a); });
  }
  if (in.opcode == "min") {
    return lanewise<T, T>(in, [](T a, T b) { return std::min(a, b); });
  }
  if (in.opcode == "max") {
    return lanewise<T, T>(in, [](T a, T b) { return std::max(a, b); });
  }
  return in.opcode == "mul" || in.opcode == "mad" ? multiply<T>(in) : bit_operation<T>(in);
}

// A comparison is the set of outcomes that make it true.
constexpr unsigned kLess = 1;
constexpr unsigned kEqual = 2;
constexpr unsigned kGreater = 4;
constexpr unsigned kUnordered = 8;

unsigned outcomes_of(std::string_view name) {
  const unsigned unordered = name.size() == 3 && name.ends_with('u') ? kUnordered : 0;
  const std::map<std::string_view, unsigned> ordered{
      {"lt", kLess},       {"le", kLess | kEqual},    {"eq", kEqual},
      {"gt", kGreater},    {"ge", kGreater | kEqual}, {"ne", kLess | kGreater},
      {"nan", kUnordered}, {"num", ~kUnordered},
  };
  const auto found = ordered.find(unordered == 0 ? name : name.substr(0, 2));
  if (found == ordered.end()) {
    throw Unsupported();
  }
  return found->second | unordered;
}

template <class T>
Step comparison(Instruction& in) {
  return lanewise<T, T>(in, [wanted = outcomes_of(in.take_last())](T a, T b) {
    const unsigned outcome = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
    return ((outcome == 0 ? kUnordered : outcome) & wanted) != 0;
  });
}

}  // namespace

Step decode_arithmetic(Instruction& instruction) {
  const std::string type = instruction.take_last();
  if (type == "pred") {
    return logic<bool>(instruction);
  }
  return visit_number(type, [&]<class T>(T) {
    if (instruction.opcode == "setp") {
      return comparison<T>(instruction);
    }
    if constexpr (std::is_floating_point_v<T>) {
      return with_rounding(instruction, [&] { return float_arithmetic<T>(instruction); });
    } else {
      return integer_arithmetic<T>(instruction);
    }
  });
}

}  // namespace cuda_sim::ptx
