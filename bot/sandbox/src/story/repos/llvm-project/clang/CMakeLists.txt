set(CLANG_RESOURCE_DIR lib/clang/${LLVM_VERSION_MAJOR})

add_executable(clang tools/driver/driver.cpp)
target_compile_definitions(clang PRIVATE
  RESOURCE_DIR="${CMAKE_INSTALL_PREFIX}/${CLANG_RESOURCE_DIR}")
target_link_libraries(clang PRIVATE LLVMTarget)
install(TARGETS clang DESTINATION bin)

add_subdirectory(lib/Headers)
