// Loads, stores and moves between registers. Every access to memory is checked here.

#include <map>

#include "ptx/instruction.h"
#include "ptx/shared_memory.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

// Parameters, local variables and constants count as generic: their addresses tell them apart.
enum class Space : std::uint8_t { kGeneric, kGlobal, kShared };

// An operand in brackets.
struct Location {
  Location(Instruction& in, size_t operand) : base(in.slot(operand)), offset(in.offset) {
    if (in.take("global")) {
      space = Space::kGlobal;
    } else if (in.take("shared") || in.take("shared::cta")) {
      space = Space::kShared;
    }
    // Implied by the address and the operands, or of no effect where there are no caches.
    for (const char* modifier :
         {"param",   "local",   "const",   "v2",      "v4",  "nc",  "ca",
          "cg",      "cs",      "lu",      "cv",      "wb",  "wt",  "volatile",
          "relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys"}) {
      in.take(modifier);
    }
  }

  Slot base;
  std::int64_t offset;
  Space space = Space::kGeneric;
};

// Finds the bytes behind the addresses of one instruction.
class Access {
 public:
  Access(Warp& warp, const Location& location, size_t bytes, Use use)
      : warp_(warp), location_(location), bytes_(bytes), use_(use) {}

  std::byte* at(int lane) {
    const Address address = warp_.get<Address>(location_.base, lane) + location_.offset;
    if ((address & (bytes_ - 1)) != 0) {
      throw Error(cudaErrorMisalignedAddress,
                  "a misaligned access of " + std::to_string(bytes_) + " bytes");
    }
    if (location_.space != Space::kGlobal) {
      if (location_.space == Space::kShared || SharedMemory::covers(address)) {
        const auto narrow = static_cast<std::uint32_t>(address);  // as its register may be
        return warp_.shared->access(narrow, bytes_, warp_.first_thread + lane, use_);
      }
      const size_t size = warp_.private_memory.size();
      if (Allocation{.begin = kPrivateBase, .end = kPrivateBase + size}.holds(address, bytes_)) {
        return &warp_.private_memory[address - kPrivateBase];
      }
    }
    if (!last_.holds(address, bytes_)) {
      last_ = find_allocation(address, bytes_);
      if (last_.device != warp_.device && last_.device != kEveryDevice) {
        throw Error(cudaErrorIllegalAddress, "an access to another device's memory");
      }
    }
    return host_pointer(address);
  }

 private:
  Warp& warp_;
  Location location_;
  size_t bytes_;
  Use use_;
  Allocation last_;  // neighbouring lanes nearly always share one
};

template <class T>
Step transfer(Instruction& in) {
  const bool loads = in.opcode == "ld";
  return [loads, location = Location(in, loads ? 1 : 0), values = in.operands.at(loads ? 0 : 1)](
             Warp& warp, Lanes lanes) {
    Access access(warp, location, sizeof(T) * values.size(), loads ? Use::kRead : Use::kWrite);
    for_each_lane(lanes, [&](int lane) {
      std::byte* memory = access.at(lane);
      for (const Slot slot : values) {
        auto value = warp.get<T>(slot, lane);
        if (loads) {
          std::memcpy(&value, memory, sizeof(T));
          warp.set(slot, lane, value);
        } else {
          std::memcpy(memory, &value, sizeof(T));
        }
        memory += sizeof(T);
      }
    });
  };
}

// The new value, from the old one and the instruction's first and last operands.
template <class T>
auto atomic_update(Instruction& in) {
  std::map<std::string_view, T (*)(T, T, T)> updates{
      {"exch", [](T, T a, T) { return a; }},
      {"cas", [](T old, T a, T b) { return old == a ? b : old; }},
      {"min", [](T old, T a, T) { return std::min(old, a); }},
      {"max", [](T old, T a, T) { return std::max(old, a); }},
  };
  if constexpr (std::is_integral_v<T>) {
    updates["add"] = [](T old, T a, T) { return T(Word(old) + Word(a)); };
    updates["inc"] = [](T old, T a, T) { return T(old >= a ? 0 : old + 1); };
    updates["and"] = [](T old, T a, T) { return T(old & a); };
    updates["or"] = [](T old, T a, T) { return T(old | a); };
    updates["xor"] = [](T old, T a, T) { return T(old ^ a); };
  } else {
    updates["add"] = [](T old, T a, T) { return old + a; };
  }
  for (const auto& [name, update] : updates) {
    if (in.take(name)) {
      return update;
    }
  }
  throw Unsupported();
}

// Lanes and warps run one after the other, so every update is atomic. `atom` also gives the old
// value, and `red` does not.
template <class T>
Step atomic(Instruction& in) {
  const size_t address = in.opcode == "atom" ? 1 : 0;
  return [gives_old = address == 1, location = Location(in, address), update = atomic_update<T>(in),
          target = in.slot(0), first = in.slot(address + 1),
          last = in.operands.back().at(0)](Warp& warp, Lanes lanes) {
    Access access(warp, location, sizeof(T), Use::kAtomic);
    for_each_lane(lanes, [&](int lane) {
      std::byte* memory = access.at(lane);
      T old{};
      std::memcpy(&old, memory, sizeof(T));
      const T updated = update(old, warp.get<T>(first, lane), warp.get<T>(last, lane));
      std::memcpy(memory, &updated, sizeof(T));
      if (gives_old) {
        warp.set(target, lane, old);
      }
    });
  };
}

// mov with braces joins registers into one, or splits one. The first holds the lowest bits.
Step repack(const Instruction& in, size_t bits) {
  return [bits, targets = in.operands.at(0), sources = in.operands.at(1)](Warp& warp, Lanes lanes) {
    for_each_lane(lanes, [&](int lane) {
      const size_t width = bits / sources.size();
      Word whole = 0;
      for (size_t part = 0; part < sources.size(); ++part) {
        whole |= (warp.get<Word>(sources[part], lane) & (~Word{0} >> (64 - width)))
                 << (part * width);
      }
      for (size_t part = 0; part < targets.size(); ++part) {
        warp.set(targets[part], lane, whole >> (part * bits / targets.size()));
      }
    });
  };
}

// Each 4 bits of the selector pick one of 8 bytes. Their top bit asks for that byte's sign.
std::uint32_t permute(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  const Word bytes = (Word{high} << 32U) | low;
  std::uint32_t result = 0;
  for (unsigned position = 0; position < 4; ++position, selector >>= 4U) {
    const auto byte = static_cast<std::uint8_t>(bytes >> (8 * (selector & 7U)));
    const std::uint32_t sign = byte < 0x80 ? 0 : 0xFF;
    result |= ((selector & 8U) == 0 ? byte : sign) << (8 * position);
  }
  return result;
}

}  // namespace

Step decode_movement(Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  if (opcode == "ld" || opcode == "st") {
    return visit_number(instruction.take_last(),
                        [&]<class T>(T) { return transfer<T>(instruction); });
  }
  if (opcode == "atom" || opcode == "red") {
    return visit_number(instruction.take_last(),
                        [&]<class T>(T) { return atomic<T>(instruction); });
  }
  if (opcode == "mov" && instruction.operands.at(0).size() != instruction.operands.at(1).size()) {
    return visit_integer(instruction.take_last(),
                         [&]<class T>(T) { return repack(instruction, 8 * sizeof(T)); });
  }
  if (opcode == "mov" || opcode == "cvta") {
    instruction.modifiers.clear();  // all state spaces share one range of addresses
    return lanewise<Word>(instruction, std::identity());
  }
  if (opcode == "selp") {
    instruction.take_last();
    return lanewise<Word, Word, bool>(instruction,
                                      [](Word a, Word b, bool p) { return p ? a : b; });
  }
  if (opcode == "prmt" && instruction.take("b32")) {
    return lanewise<std::uint32_t, std::uint32_t, std::uint32_t>(instruction, permute);
  }
  return {};
}

}  // namespace cuda_sim::ptx
