# Defines paddle_compat::paddle_compat, which brings LibTorch with it.
#
# Torch's own CMake package is not used: with a CUDA wheel it demands a CUDA toolkit, even of a
# program that only runs on the CPU.

if(TARGET paddle_compat::paddle_compat)
  return()
endif()

get_filename_component(_package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
find_path(PADDLE_COMPAT_TORCH_ROOT include/torch/headeronly/version.h
  HINTS "${_package}/../torch" DOC "The folder of the torch package, or of LibTorch")
if(NOT PADDLE_COMPAT_TORCH_ROOT)
  set(paddle_compat_FOUND FALSE)
  set(paddle_compat_NOT_FOUND_MESSAGE "Add the folder of torch to CMAKE_PREFIX_PATH.")
  return()
endif()
set(_torch "${PADDLE_COMPAT_TORCH_ROOT}")

file(READ "${_torch}/include/torch/headeronly/version.h" _header)
string(REGEX MATCH "TORCH_VERSION_MAJOR ([0-9]+).*#define TORCH_VERSION_MINOR ([0-9]+)" _ "${_header}")
set(_version "${CMAKE_MATCH_1}_${CMAKE_MATCH_2}")
if(EXISTS "${_torch}/lib/libtorch_cuda.so")
  file(GLOB _library "${_package}/libpaddle_compat_torch_${_version}_cu*.so")
else()
  file(GLOB _library "${_package}/libpaddle_compat_torch_${_version}_cpu.so")
endif()
list(LENGTH _library _count)
if(NOT _count EQUAL 1)
  set(paddle_compat_FOUND FALSE)
  set(paddle_compat_NOT_FOUND_MESSAGE "paddle_compat was not built for the torch in ${_torch}.")
  return()
endif()

# No symbol of ours is referenced, so the linker would drop the library and its registrations.
add_library(paddle_compat::paddle_compat INTERFACE IMPORTED)
set_target_properties(paddle_compat::paddle_compat PROPERTIES
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_torch}/include;${_torch}/include/torch/csrc/api/include"
  INTERFACE_LINK_LIBRARIES
    "-Wl,--push-state,--no-as-needed;${_library};${_torch}/lib/libtorch.so;-Wl,--pop-state;${_torch}/lib/libtorch_cpu.so;${_torch}/lib/libc10.so"
  INTERFACE_LINK_OPTIONS "LINKER:--allow-shlib-undefined;LINKER:--disable-new-dtags")
