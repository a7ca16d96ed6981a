cmake_minimum_required(VERSION 3.20)
project(test-suite CXX)

set(CLANG clang CACHE FILEPATH "The compiler under test")
set(TEST_SUITE_SUBDIRS External/CUDA External/HIP CACHE STRING "The directories to build")

execute_process(COMMAND ${CLANG} -print-resource-dir
  OUTPUT_VARIABLE CLANG_RESOURCE_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

list(APPEND CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR}/cmake/modules)
include(TestSuite)

foreach(subdir IN LISTS TEST_SUITE_SUBDIRS)
  add_subdirectory(${subdir})
endforeach()
