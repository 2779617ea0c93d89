# cmake -S examples/cpp -B build/cpp \
#   -DCMAKE_PREFIX_PATH="$(python -c 'import paddle_compat; print(paddle_compat.cmake_prefix_path())')"
cmake_minimum_required(VERSION 3.18)
project(run_model CXX)

find_package(paddle_compat REQUIRED)
add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE paddle_compat::paddle_compat)
