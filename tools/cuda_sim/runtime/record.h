// A list of what the host asks of the devices, from every thread, for counting.py.

#pragma once

#include <string_view>

namespace cuda_sim {

enum class Event : char {
  kKernel = 'k',  // one of the library's own
  kOther = 'o',   // a call of ATen, a copy, or a graph
  kWait = 'w',    // the host waits for a device
};

// Does nothing unless a recording is in progress.
void record(Event event, std::string_view name);

// Whether the recording in progress wants kernels counted, and not run.
bool skips_kernels();

}  // namespace cuda_sim
