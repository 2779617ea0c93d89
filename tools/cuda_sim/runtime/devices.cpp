// The runtime's calls about devices and their memory.

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

#include "runtime/api.h"
#include "runtime/memory.h"
#include "runtime/modules.h"
#include "runtime/record.h"
#include "runtime/streams.h"

namespace cuda_sim {
namespace {

constexpr size_t kDeviceBytes = size_t{8} << 30U;

// torch counts the devices before it uses one. That is the moment to replace its operators, and it
// comes in every process, so nothing has to be imported.
void load_aten_on_host() {
  if (dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr &&
      dlopen("libaten_on_host.so", RTLD_NOW) == nullptr) {
    throw Error(cudaErrorInitializationError, dlerror());
  }
}

std::byte* checked(const void* pointer, size_t bytes) {
  if (const auto address = reinterpret_cast<Address>(pointer); is_on_device(address)) {
    find_allocation(address, bytes);
  }
  return host_pointer(pointer);
}

// The end of each block of pinned host memory, by its start. Never destroyed, like the allocations.
std::map<Address, Address>& pinned_blocks() {
  static auto* ends = new std::map<Address, Address>;
  return *ends;
}

bool is_pinned(Address address) {
  const auto next = pinned_blocks().upper_bound(address);
  return next != pinned_blocks().begin() && address < std::prev(next)->second;
}

}  // namespace

int& current_device() {
  thread_local int device = 0;
  return device;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDeviceCount;
  return api_call(load_aten_on_host);
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return api_call([&] {
    if (device < 0 || device >= kDeviceCount) {
      throw Error(cudaErrorInvalidDevice, "invalid device ordinal");
    }
    current_device() = device;
  });
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return cudaDriverGetVersion(version);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  std::ranges::copy(std::string_view("PTX simulator"), properties->name);
  properties->major = kArchitecture / 10;
  properties->minor = kArchitecture % 10;
  properties->warpSize = ptx::kWarpSize;
  properties->multiProcessorCount = 1;
  properties->totalGlobalMem = kDeviceBytes;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = kDeviceBytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return api_call([&] { *pointer = std::bit_cast<void*>(allocate(bytes, current_device())); });
}

cudaError_t cudaFree(void* pointer) {
  return api_call([&] { release(reinterpret_cast<Address>(pointer)); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  *pointer = std::malloc(bytes);
  if (*pointer == nullptr) {
    return cudaErrorMemoryAllocation;
  }
  const auto begin = reinterpret_cast<Address>(*pointer);
  return api_call([&] { pinned_blocks()[begin] = begin + bytes; });
}

cudaError_t cudaFreeHost(void* pointer) {
  return api_call([&] {
    pinned_blocks().erase(reinterpret_cast<Address>(pointer));
    std::free(pointer);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api_call([&] {
    *attributes = {};
    if (const auto address = reinterpret_cast<Address>(pointer); is_on_device(address)) {
      attributes->type = cudaMemoryTypeDevice;
      attributes->device = find_allocation(address, 0).device;
    } else if (is_pinned(address)) {
      attributes->type = cudaMemoryTypeHost;
    }
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  record(Event::kOther, "cudaMemcpyAsync");
  return api_call([&] {
    submit(stream, [=] { std::memmove(checked(target, bytes), checked(source, bytes), bytes); });
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  record(Event::kOther, "cudaMemsetAsync");
  return api_call(
      [&] { submit(stream, [=] { std::memset(checked(target, bytes), value, bytes); }); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
