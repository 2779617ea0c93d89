#include "core/arguments.h"

#include "core/operator.h"

namespace paddle_compat {

std::string_view Arguments::name() const {
  return op_.name;
}

bool Arguments::has(std::string_view name) const {
  return op_.find(name).has_value();
}

const c10::IValue& Arguments::operator[](std::string_view name) const {
  return values_.at(op_.position(name));
}

Arg Arguments::arg_at(size_t position) const {
  return {op_.parameter_names[position].c_str(), values_[position].toTensor()};
}

Release Arguments::release() const {
  // A `version` is always the last argument.
  const bool is_default = std::string_view(op_.parameter_names.back()) != "version" ||
                          values_.back().toStringView() == "2.6";
  return is_default ? Release{2, 6}
                    : parse_release("paddle_compat::", op_.name, values_.back().toStringView());
}

OutputMask Arguments::output_mask() const {
  OutputMask mask;
  mask.fill(true);
  if (const std::optional<size_t> position = op_.find("output_mask")) {
    const auto list = values_[*position].toListRef();
    const int operands = op_.definition->operands;
    PADDLE_COMPAT_CHECK(name(), std::ssize(list) == operands, "output_mask must have ", operands,
                        " elements, but it has ", list.size());
    std::ranges::transform(list, mask.begin(), &c10::IValue::toBool);
  }
  return mask;
}

Stack Arguments::with(Changes changes) const {
  Stack changed = values_.vec();
  for (const auto& [name, value] : changes) {
    changed.at(op_.position(name)) = value;
  }
  return changed;
}

TensorVector Arguments::call_with(Changes changes) const {
  return op_.call(with(changes));
}

c10::IValue mask_value(OutputMask mask, int operands) {
  if (operands != 2) {
    return std::vector<bool>(mask.begin(), mask.begin() + operands);
  }
  // These are made once, which saves most backward passes an allocation.
  using Two = std::array<bool, 2>;
  static const std::array<c10::IValue, 4> kLists{Two{false, false}, Two{true, false},
                                                 Two{false, true}, Two{true, true}};
  return kLists.at((mask[0] ? 1 : 0) + (mask[1] ? 2 : 0));
}

}  // namespace paddle_compat
