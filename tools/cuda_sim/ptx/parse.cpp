// From the text that nvcc writes to a Kernel.

#include <iostream>
#include <map>
#include <set>

#include "ptx/instruction.h"
#include "ptx/kernel.h"
#include "ptx/shared_memory.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

using std::string_view;
constexpr auto kNowhere = string_view::npos;

std::vector<string_view> split(string_view text, string_view separators) {
  std::vector<string_view> words;
  for (size_t start = text.find_first_not_of(separators); start != kNowhere;) {
    const size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

// From the kernel's first parameter to the brace that closes its body.
string_view find_entry(string_view module, string_view name) {
  const std::string opening = ".entry " + std::string(name) + "(";
  const size_t start = module.find(opening);
  if (start == kNowhere) {
    throw Error(cudaErrorNoKernelImageForDevice, "the library has no PTX for the kernel");
  }
  const string_view rest = module.substr(start + opening.size());
  size_t end = rest.find('{');
  for (int depth = 1; depth > 0;) {
    end = rest.find_first_of("{}", end + 1);
    depth += rest.at(end) == '{' ? 1 : -1;
  }
  return rest.substr(0, end);
}

// A float is written as its bits, in hexadecimal after 0f or 0d.
Word number(string_view text) {
  const bool is_bits = text.starts_with("0f") || text.starts_with("0d");
  return std::stoull(std::string(text.substr(is_bits ? 2 : 0)), nullptr, is_bits ? 16 : 0);
}

// A declaration such as ".global .align 1 .b8 name[3] = {1, 2}".
struct Variable {
  explicit Variable(string_view text) {
    const auto words = split(text, " \t\n[]={},");
    const auto is_name = [](string_view word) { return word.find_first_of(".0123456789") != 0; };
    const auto found = std::ranges::find_if(words, is_name);
    // Its type is the last word before the name that is a dot, a letter and a number of bits.
    const auto type = std::find_if(std::reverse_iterator(found), words.rend(), [](string_view w) {
      return w.starts_with('.') && w.find_first_of("0123456789") == 2;
    });
    if (found == words.end() || type == words.rend()) {
      throw Unsupported();
    }
    name = *found;
    const size_t width = number(type->substr(2)) / 8;
    auto next = found + 1;
    bytes.resize(width * (text.find('[') == kNowhere ? 1 : number(*next++)));
    for (size_t at = 0; next != words.end(); at += width) {
      const Word value = number(*next++);
      std::memcpy(&bytes.at(at), &value, width);
    }
  }

  string_view name;
  std::vector<std::byte> bytes;
};

// A device-side assert() calls __assertfail, whose first argument is the condition's text.
Step failed_assertion(Slot first_argument) {
  return [first_argument](Warp& warp, Lanes lanes) {
    const auto argument = warp.get<Address>(first_argument, std::countr_zero(lanes));
    Address text = 0;
    std::memcpy(&text, &warp.private_memory.at(argument - kPrivateBase), sizeof(text));
    const std::string message =
        "Assertion `" + std::string(reinterpret_cast<char*>(host_pointer(text))) + "` failed.";
    std::cerr << message << '\n';
    throw Error(cudaErrorAssert, message);
  };
}

class Parser {
 public:
  Parser(string_view module, string_view name) : module_(module) {
    kernel_.thread = coordinates("%tid");
    kernel_.block_size = coordinates("%ntid");
    kernel_.block = coordinates("%ctaid");
    kernel_.grid_size = coordinates("%nctaid");
    set_constant("WARP_SZ", kWarpSize);
    for_each_lane(kAllLanes, [&, target = slot("%laneid")](int lane) {
      kernel_.warp.set(target, lane, lane);
    });
    const string_view entry = find_entry(module, name);
    for (const string_view text : split(entry.substr(0, entry.find(')')), ",")) {
      if (text.find(".param") != kNowhere) {
        const Variable parameter(text);
        kernel_.parameters.push_back({declare_private(parameter, false), parameter.bytes.size()});
      }
    }
    parse_body(entry.substr(entry.find('{')));
  }

  Kernel finish() && { return std::move(kernel_); }

 private:
  void parse_body(string_view text) {
    std::string body;
    for (const string_view line : split(text, "\n")) {
      body += line.substr(0, line.find("//"));
      body += body.ends_with(':') ? ';' : ' ';
    }
    for (string_view statement : split(body, ";")) {
      // Braces open scopes. nvcc reuses a name only once its last use is over, so they can go.
      statement.remove_prefix(std::min(statement.find_first_not_of("{} \t"), statement.size()));
      try {
        parse_statement(statement);
      } catch (const Unsupported&) {
        throw Error(cudaErrorNotSupported, "the simulator lacks `" + std::string(statement) + "`");
      }
    }
  }

  void parse_statement(string_view text) {
    if (text.empty() || text.starts_with(".pragma")) {
      return;
    }
    if (text.ends_with(':')) {
      set_constant(text.substr(0, text.size() - 1), kernel_.code.size());
    } else if (text.find(".branchtargets") != kNowhere) {
      const auto words = split(text, " \t,:");
      auto& labels = jump_tables_[std::string(words[0])];
      labels.clear();
      for (const string_view label : std::span(words).subspan(2)) {
        labels.push_back(slot(label));
      }
    } else if (text.starts_with(".shared")) {
      declare_shared(Variable(text));
    } else if (text.starts_with(".reg")) {
      for (const string_view word : split(text, " \t,")) {
        registers_.emplace(word.substr(0, word.find('<')));  // %r<9> declares %r0 to %r8
      }
    } else if (text.starts_with(".local") || text.starts_with(".param")) {
      declare_private(Variable(text), true);
    } else {
      kernel_.code.push_back(decode(text));
    }
  }

  Statement decode(string_view text) {
    Statement statement;
    const auto next_word = [&] {
      const string_view word = split(text, " \t").at(0);
      text.remove_prefix(text.find(word) + word.size());
      return word;
    };
    if (text.starts_with('@')) {
      statement.guard_negated = text.starts_with("@!");
      statement.guard = slot(next_word().substr(statement.guard_negated ? 2 : 1));
    }
    const auto parts = split(next_word(), ".");
    Instruction instruction;
    instruction.opcode = parts.at(0);
    instruction.modifiers = {parts.begin() + 1, parts.end()};
    if (instruction.opcode == "bra") {
      statement.labels = {slot(next_word())};
    } else if (instruction.opcode == "brx") {
      const auto words = split(text, " \t,");
      statement.operand = operand(words.at(0));
      statement.labels = jump_tables_.at(std::string(words.at(1)));
    } else if (instruction.opcode == "call" && text.find("__assertfail") != kNowhere) {
      statement.step = failed_assertion(slot(split(text, " \t,()").at(1)));
    } else if (instruction.opcode == "trap") {
      statement.step = [](Warp&, Lanes) { throw Error(cudaErrorLaunchFailure, "a trap"); };
    } else if (instruction.opcode != "ret" && instruction.opcode != "exit") {
      parse_operands(text, instruction);
      decode_step(instruction, statement);
    }
    return statement;
  }

  static void decode_step(Instruction& instruction, Statement& statement) {
    decode_collective(instruction, statement);
    for (const auto decoder : {decode_movement, decode_conversion, decode_arithmetic}) {
      if (!statement.step) {
        statement.step = decoder(instruction);
      }
    }
    if (!statement.step || !instruction.modifiers.empty()) {
      throw Unsupported();
    }
  }

  void parse_operands(string_view text, Instruction& instruction) {
    bool in_braces = false;
    for (const string_view item : split(text, ",")) {
      const auto words = split(item, " \t{}[]+|");
      if (words.empty()) {
        continue;
      }
      if (!in_braces) {
        instruction.operands.emplace_back();
      }
      instruction.operands.back().push_back(operand(words[0]));
      if (item.find('|') != kNowhere) {  // a second result
        instruction.operands.back().push_back(operand(words.at(1)));
      } else if (words.size() > 1) {
        instruction.offset = static_cast<std::int64_t>(number(words[1]));
      }
      in_braces = (in_braces || item.find('{') != kNowhere) && item.find('}') == kNowhere;
    }
  }

  Slot operand(string_view word) {
    if (slots_.contains(word)) {
      return slot(word);
    }
    const string_view stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
    if (word.find_first_of("-0123456789") == 0) {
      set_constant(word, number(word));
    } else if (word != "_" && !registers_.contains(word) && !registers_.contains(stem)) {
      declare_global(word);
    }
    return slot(word);
  }

  Slot slot(string_view name) {
    const auto [found, is_new] = slots_.emplace(name, kernel_.warp.slots.size());
    if (is_new) {
      kernel_.warp.slots.emplace_back().fill(0xDEADBEEFDEADBEEF);  // shows a read before a write
    }
    return found->second;
  }

  void set_constant(string_view name, Word value) {
    const Slot target = slot(name);
    kernel_.warp.slots[target].fill(value);
  }

  Coordinates coordinates(const std::string& name) {
    return {slot(name + ".x"), slot(name + ".y"), slot(name + ".z")};
  }

  // Returns the variable's offset in the warp's private memory.
  size_t declare_private(const Variable& variable, bool one_for_each_lane) {
    constexpr size_t kAlignment = 16;
    const size_t size = (variable.bytes.size() + kAlignment - 1) / kAlignment * kAlignment;
    const size_t step = one_for_each_lane ? size : 0;
    Warp& warp = kernel_.warp;
    const size_t offset = warp.private_memory.size();
    warp.private_memory.resize(offset + size + (step * (kWarpSize - 1)));
    slots_.erase(std::string(variable.name));  // earlier code keeps an earlier variable's slot
    for_each_lane(kAllLanes, [&, target = slot(variable.name)](int lane) {
      warp.set(target, lane, kPrivateBase + offset + (lane * step));
    });
    return offset;
  }

  void declare_shared(const Variable& variable) {
    set_constant(variable.name, SharedMemory::address_of(kernel_.shared_sizes.size()));
    kernel_.shared_sizes.push_back(variable.bytes.size());
  }

  // A variable from outside the kernel. Each kernel gets its own copy, which suits what nvcc puts
  // there: shared memory, strings and constant tables.
  void declare_global(string_view name) {
    const std::string word = " " + std::string(name);
    const size_t use = std::min(module_.find(word + "["), module_.find(word + ";"));
    string_view line = module_.substr(module_.rfind('\n', use) + 1);
    line = line.substr(0, line.find(';'));
    if (use == kNowhere) {
      throw Unsupported();
    }
    if (line.starts_with(".extern .shared")) {
      set_constant(name, SharedMemory::address_of(0));
      return;
    }
    if (line.find(".shared ") != kNowhere) {
      declare_shared(Variable(line));
      return;
    }
    if (!line.starts_with(".global") && !line.starts_with(".const")) {
      throw Unsupported();
    }
    const Variable variable(line);
    const Address address = allocate(variable.bytes.size(), kEveryDevice);
    std::ranges::copy(variable.bytes, host_pointer(address));
    set_constant(name, address);
  }

  string_view module_;
  Kernel kernel_;
  std::map<std::string, Slot, std::less<>> slots_;
  std::set<std::string, std::less<>> registers_;
  std::map<std::string, std::vector<Slot>> jump_tables_;
};

}  // namespace

Kernel parse(string_view module, string_view name) {
  return Parser(module, name).finish();
}

}  // namespace cuda_sim::ptx
