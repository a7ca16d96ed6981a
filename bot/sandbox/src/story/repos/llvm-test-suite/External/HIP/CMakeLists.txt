set(HIP_LOCAL_TESTS)
list(APPEND HIP_LOCAL_TESTS empty)

foreach(name IN LISTS HIP_LOCAL_TESTS)
  llvm_test_executable(${name}-hip ${name}.hip 17)
endforeach()
