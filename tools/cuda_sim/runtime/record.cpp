#include "runtime/record.h"

#include <string>

#include "runtime/api.h"

namespace cuda_sim {
namespace {

struct Recording {
  bool is_on = false;
  bool skips_kernels = false;
  std::string lines;  // each is an Event's letter and then a name
};

// Never destroyed, because torch calls the runtime while the process exits.
Recording& recording() {
  static auto* only = new Recording;
  return *only;
}

}  // namespace

void record(Event event, std::string_view name) {
  api_call([&] {
    if (recording().is_on) {
      recording().lines.append(1, static_cast<char>(event)).append(name).append("\n");
    }
  });
}

bool skips_kernels() {
  return recording().is_on && recording().skips_kernels;
}

extern "C" {

void cuda_sim_start_recording(bool skips) {
  api_call([&] { recording() = {.is_on = true, .skips_kernels = skips, .lines = {}}; });
}

// The text lasts until the next recording starts.
const char* cuda_sim_stop_recording() {
  api_call([] { recording().is_on = false; });
  return recording().lines.c_str();
}

}  // extern "C"

}  // namespace cuda_sim
