# Configured but never built: CMake's file API then tells which flags a user's toolchain file sets.
cmake_minimum_required(VERSION 3.20)
project(emx-probe C)
string(APPEND CMAKE_EXE_LINKER_FLAGS " ${CMAKE_C_LINK_FLAGS}")
add_executable(emx-probe ../harness/main.c)
