set(cuda_wrapper_bits_files
  cuda_wrappers/bits/c++config.h)

install(FILES ${cuda_wrapper_bits_files}
  DESTINATION ${CLANG_RESOURCE_DIR}/include/cuda_wrappers/bits)
