# Adds a test program, built as the given C++ standard against clang's wrappers.
function(llvm_test_executable target source standard)
  add_executable(${target} ${source})
  set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
  set_target_properties(${target} PROPERTIES CXX_STANDARD ${standard} CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${CLANG_RESOURCE_DIR}/include/cuda_wrappers)
endfunction()
