# cmake -B build -DCMAKE_PREFIX_PATH="$(pyacl prefix)" && cmake --build build && build/add_custom_cpp
cmake_minimum_required(VERSION 3.16)
project(add_custom_cpp LANGUAGES CXX)

find_package(pyacl 0.1 REQUIRED)

add_executable(add_custom_cpp main.cpp)
target_compile_features(add_custom_cpp PRIVATE cxx_std_17)
target_link_libraries(add_custom_cpp PRIVATE pyacl::ascendcl pyacl::nnopbase pyacl::cust_opapi)
