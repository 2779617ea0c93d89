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

// The nearest sum, or its neighbour if that has been rounded away from zero. round() uses it.
template <class T>
T add_toward_zero(T a, T b) {
  const T sum = a + b;
  const T lost = std::fabs(a) < std::fabs(b) ? a - (sum - b) : b - (sum - a);
  const bool is_too_far = sum > 0 ? lost < 0 : lost > 0;
  return is_too_far ? std::nextafter(sum, T{0}) : sum;
}

template <class T>
Step float_arithmetic(Instruction& in) {
  if (in.opcode == "add" && in.take("rz")) {
    return lanewise<T, T>(in, add_toward_zero<T>);
  }
  in.take("rn");  // the host's rounding
  const std::map<std::string_view, T (*)(T)> unary{
      {"neg", [](T a) { return -a; }},
      {"abs", [](T a) { return std::fabs(a); }},
      {"rcp", [](T a) { return 1 / a; }},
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
    return lanewise<T, T, T>(in, [](T a, T b, T c) { return std::fma(a, b, c); });
  }
  if (unary.contains(in.opcode)) {
    return lanewise<T>(in, unary.at(in.opcode));
  }
  return binary.contains(in.opcode) ? lanewise<T, T>(in, binary.at(in.opcode)) : Step();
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
      return float_arithmetic<T>(instruction);
    } else {
      return integer_arithmetic<T>(instruction);
    }
  });
}

}  // namespace cuda_sim::ptx
