// The runtime's calls that register and launch kernels. nvcc writes those that start with __cuda
// into every .cu file's host code.

#include "runtime/api.h"
#include "runtime/modules.h"
#include "runtime/record.h"
#include "runtime/streams.h"

namespace cuda_sim {
namespace {

// What stands between <<< and >>>.
struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

thread_local Configuration pushed;

void check_geometry(dim3 grid, dim3 block) {
  const auto threads = std::uint64_t{block.x} * block.y * block.z;
  const bool grid_fits = grid.x < (1U << 31U) && grid.y <= 0xFFFF && grid.z <= 0xFFFF;
  if (threads == 0 || threads > 1024 || grid.x == 0 || grid.y == 0 || grid.z == 0 || !grid_fits) {
    throw Error(cudaErrorInvalidConfiguration, "an invalid grid or block size");
  }
}

// Adds the kernel's name to an error.
void in_kernel(const void* stub, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.code, error.what() + (", in " + kernel_name(stub)));
  }
}

void launch(const void* stub, const Configuration& configuration, void** arguments) {
  check_geometry(configuration.grid, configuration.block);
  check_is_current(configuration.stream);
  record(Event::kKernel, kernel_name(stub));
  if (skips_kernels()) {
    return;
  }
  ptx::Kernel& kernel = load_kernel(stub);
  ptx::Launch copied{.grid_size = configuration.grid,
                     .block_size = configuration.block,
                     .arguments = {},
                     .device = current_device()};
  for (const ptx::Parameter& parameter : kernel.parameters) {
    const auto* bytes = static_cast<const std::byte*>(*arguments++);
    copied.arguments.emplace_back(bytes, bytes + parameter.bytes);
  }
  submit(configuration.stream, [&kernel, copied] { ptx::execute(kernel, copied); });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {

// The handle is the fat binary's own address.
void** __cudaRegisterFatBinary(void* fat_binary) {
  return static_cast<void**>(fat_binary);
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}

// Further arguments follow, which nvcc leaves null.
void __cudaRegisterFunction(void** handle, const char* stub, char*, const char* name) {
  api_call([&] { register_kernel(stub, name, static_cast<void*>(handle)); });
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed = {.grid = grid, .block = block, .shared_bytes = shared, .stream = stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared_bytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

// A kernel's handle is its stub.
cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
  *handle = stub;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  return api_call(
      [&] { in_kernel(stub, [&] { launch(stub, {grid, block, shared, stream}, arguments); }); });
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
