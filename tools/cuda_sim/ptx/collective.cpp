// Instructions that several threads take together: barriers, shuffles and votes. execute.cpp holds
// each thread back until the others have arrived, so a Step here gets all that take part.

#include <map>

#include "ptx/instruction.h"
#include "ptx/kernel.h"
#include "ptx/shared_memory.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

using Bits = std::uint32_t;

// The lane that `lane` reads, or -1 if that is past the end of its segment of the warp.
int source_lane(char mode, int lane, Bits distance, Bits limits) {
  const auto step = static_cast<int>(distance % kWarpSize);
  const auto segment_bits = static_cast<int>((limits >> 8U) % kWarpSize);
  const int first = lane & segment_bits;
  const int bound = first | (static_cast<int>(limits % kWarpSize) & ~segment_bits);
  if (mode == 'u') {
    return lane - step >= bound ? lane - step : -1;
  }
  int source = first | (step & ~segment_bits);
  if (mode != 'i') {
    source = mode == 'd' ? lane + step : lane ^ step;
  }
  return source <= bound ? source : -1;
}

Step shuffle(Instruction& in) {
  in.take("b32");
  const char mode = in.take_last().at(0);  // of up, down, bfly or idx
  return [mode, targets = in.operands.at(0), value = in.slot(1), distance = in.slot(2),
          limits = in.slot(3), mask = in.slot(4)](Warp& warp, Lanes lanes) {
    if (warp.get<Lanes>(mask, std::countr_zero(lanes)) != lanes) {
      throw Error(cudaErrorIllegalInstruction, "a shuffle whose mask names an absent lane");
    }
    const auto values = warp.slots[value];
    for_each_lane(lanes, [&](int lane) {
      const int source =
          source_lane(mode, lane, warp.get<Bits>(distance, lane), warp.get<Bits>(limits, lane));
      const int read = source < 0 ? lane : source;
      // A lane outside the mask gives an undefined value: here, NaN.
      warp.set(targets[0], lane, has_lane(lanes, read) ? values[read] : ~Word{0});
      if (targets.size() > 1) {
        warp.set(targets[1], lane, source >= 0);
      }
    });
  };
}

// Gives every lane the same result(warp, lanes).
Step to_all(const Instruction& in, const auto& result) {
  return [result, target = in.slot(0)](Warp& warp, Lanes lanes) {
    const Word value = result(warp, lanes);
    for_each_lane(lanes, [&](int lane) { warp.set(target, lane, value); });
  };
}

Step vote(Instruction& in) {
  in.take_last();  // the type follows from the mode
  const std::map<std::string, Lanes (*)(Lanes, Lanes)> modes{
      {"ballot", [](Lanes yes, Lanes) { return yes; }},
      {"any", [](Lanes yes, Lanes) -> Lanes { return yes != 0 ? 1 : 0; }},
      {"all", [](Lanes yes, Lanes all) -> Lanes { return yes == all ? 1 : 0; }},
      {"uni", [](Lanes yes, Lanes all) -> Lanes { return yes == 0 || yes == all ? 1 : 0; }},
  };
  return to_all(
      in, [mode = modes.at(in.take_last()), predicate = in.slot(1)](const Warp& warp, Lanes lanes) {
        return mode(warp.lanes_where(predicate) & lanes, lanes);
      });
}

// __syncthreads_count, __syncthreads_and and __syncthreads_or.
Step block_vote(Instruction& in) {
  in.take_last();
  return to_all(in, [mode = in.take_last()](const Warp& warp, Lanes) -> Word {
    if (mode == "popc") {
      return warp.block_votes.yes;
    }
    return static_cast<Word>(mode == "or" ? warp.block_votes.yes != 0 : warp.block_votes.no == 0);
  });
}

void decode_barrier(Instruction& in, Statement& statement) {
  in.take("cta");
  in.take("aligned");
  if (in.take("warp") && in.take("sync")) {
    statement.waits_for = Peers::kWarp;
    statement.operand = in.slot(0);
    statement.step = [](Warp& warp, Lanes lanes) {
      warp.shared->synchronize_warp(warp.first_thread, lanes);
    };
    return;
  }
  // A further operand would make it a barrier for a part of the block.
  statement.waits_for = Peers::kBlock;
  if (in.take("sync") && in.operands.size() == 1) {
    statement.step = [](Warp&, Lanes) {};
  } else if (in.take("red") && in.operands.size() == 3) {
    statement.operand = in.slot(2);
    statement.step = block_vote(in);
  }
}

}  // namespace

void decode_collective(Instruction& instruction, Statement& statement) {
  const std::string& opcode = instruction.opcode;
  if (opcode == "bar" || opcode == "barrier") {
    decode_barrier(instruction, statement);
  } else if ((opcode == "shfl" || opcode == "vote") && instruction.take("sync")) {
    statement.waits_for = Peers::kWarp;
    statement.operand = instruction.operands.back().at(0);
    statement.step = opcode == "shfl" ? shuffle(instruction) : vote(instruction);
  } else if (opcode == "activemask" && instruction.take("b32")) {
    statement.step = to_all(instruction, [](const Warp&, Lanes lanes) { return lanes; });
  } else if (opcode == "membar" || opcode == "fence") {
    instruction.modifiers.clear();
    statement.step = [](Warp&, Lanes) {};  // every thread sees a store at once
  }
}

}  // namespace cuda_sim::ptx
