// Loads, stores and moves between registers. Every access to memory is checked here.

#include "ptx/instruction.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

// Finds the bytes behind the addresses of one instruction.
class Access {
 public:
  Access(Warp& warp, size_t bytes, bool global) : warp_(warp), bytes_(bytes), global_(global) {}

  std::byte* at(Address address) {
    if ((address & (bytes_ - 1)) != 0) {
      throw Error(cudaErrorMisalignedAddress,
                  "a misaligned access of " + std::to_string(bytes_) + " bytes");
    }
    const Allocation own{.begin = kPrivateBase, .end = kPrivateBase + warp_.private_memory.size()};
    if (!global_ && own.holds(address, bytes_)) {
      return &warp_.private_memory[address - kPrivateBase];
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
  size_t bytes_;
  bool global_;
  Allocation last_;  // neighbouring lanes nearly always share one
};

template <class T>
Step transfer(Instruction& in) {
  const bool loads = in.opcode == "ld";
  const bool global = in.take("global");
  for (const char* implied : {"param", "local", "const", "nc", "volatile", "v2", "v4"}) {
    in.take(implied);  // by the address and the operands, or of no effect without caches
  }
  return [loads, global, offset = in.offset, base = in.operands.at(loads ? 1 : 0).at(0),
          values = in.operands.at(loads ? 0 : 1)](Warp& warp, Lanes lanes) {
    Access access(warp, sizeof(T) * values.size(), global);
    for_each_lane(lanes, [&](int lane) {
      std::byte* memory = access.at(warp.get<Address>(base, lane) + offset);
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

// Lanes and warps run one after the other, so every addition is atomic. `atom` also gives the old
// value, and `red` does not.
template <class T>
Step atomic_add(Instruction& in) {
  const bool global = in.take("global");
  const size_t address = in.opcode == "atom" ? 1 : 0;
  return [global, gives_old = address == 1, offset = in.offset, target = in.operands.at(0).at(0),
          base = in.operands.at(address).at(0),
          addend = in.operands.at(address + 1).at(0)](Warp& warp, Lanes lanes) {
    Access access(warp, sizeof(T), global);
    for_each_lane(lanes, [&](int lane) {
      std::byte* memory = access.at(warp.get<Address>(base, lane) + offset);
      T old{};
      std::memcpy(&old, memory, sizeof(T));
      const auto sum = static_cast<T>(old + warp.get<T>(addend, lane));
      std::memcpy(memory, &sum, sizeof(T));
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
  if ((opcode == "atom" || opcode == "red") && instruction.take("add")) {
    return visit_number(instruction.take_last(),
                        [&]<class T>(T) { return atomic_add<T>(instruction); });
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
