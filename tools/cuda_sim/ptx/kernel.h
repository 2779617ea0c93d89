// A kernel, decoded from PTX.

#pragma once

#include <vector_types.h>

#include <optional>
#include <span>
#include <string_view>

#include "ptx/warp.h"

namespace cuda_sim::ptx {

// The threads that must all reach a statement before any of them takes it.
enum class Peers : std::uint8_t { kNone, kWarp, kBlock };

struct Statement {
  std::optional<Slot> guard;  // a predicate
  bool guard_negated = false;
  Step step;                 // empty for a jump and for a return
  std::vector<Slot> labels;  // where a jump may go
  Peers waits_for = Peers::kNone;
  // A jump's index into its labels, the mask of the peers in a warp, or a vote in a block.
  std::optional<Slot> operand;
};

// Where a parameter's bytes go in Warp::private_memory.
struct Parameter {
  size_t offset;
  size_t bytes;
};

// The slots of a special register's x, y and z.
using Coordinates = std::array<Slot, 3>;

struct Kernel {
  std::vector<Statement> code;
  std::vector<Parameter> parameters;
  Coordinates thread{};
  Coordinates block_size{};
  Coordinates block{};
  Coordinates grid_size{};
  // The bytes of each shared variable. The first is the dynamic one, which a launch sizes.
  std::vector<size_t> shared_sizes{0};
  Warp warp;  // reused by every warp in turn, or copied for each if they work together
};

// Decodes the kernel `name` of `module`. Throws an Error that quotes anything it lacks.
Kernel parse(std::string_view module, std::string_view name);

struct Launch {
  dim3 grid_size;
  dim3 block_size;
  size_t shared_bytes = 0;
  std::vector<std::vector<std::byte>> arguments;
  int device = 0;
};

void execute(Kernel& kernel, const Launch& launch);

}  // namespace cuda_sim::ptx
