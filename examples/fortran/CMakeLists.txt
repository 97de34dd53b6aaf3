cmake_minimum_required(VERSION 3.19)
project(examples Fortran)
find_package(tensorx REQUIRED)

foreach(name first solver online tour)
  add_executable(${name} ${name}.f90)
  target_link_libraries(${name} PRIVATE tensorx::fortran)
endforeach()
