# A user's project: it knows tensorx only through its install.
cmake_minimum_required(VERSION 3.16)
project(tensorx_c_tests C)

find_package(tensorx 1.0 REQUIRED)
find_package(Threads REQUIRED)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

foreach(name autograd call core operators out_of_memory soak threads training usage)
  add_executable(${name} ${name}.c)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Werror)
  target_link_libraries(${name} PRIVATE tensorx::tensorx Threads::Threads m)
endforeach()
