cmake_minimum_required(VERSION 3.20)
project(LLVM CXX)

set(LLVM_VERSION_MAJOR 21)

add_library(LLVMTarget OBJECT
  lib/Target/NVPTX/NVPTXSubtarget.cpp
  lib/Target/SPIRV/SPIRVTypes.cpp)

add_subdirectory(../clang tools/clang)
