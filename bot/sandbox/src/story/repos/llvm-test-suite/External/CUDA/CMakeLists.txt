# Options for every CUDA test.
add_compile_options(-Wall)

# One test, from NAME.cu.
function(create_one_local_test name standard)
  llvm_test_executable(${name}-c++${standard} ${name}.cu ${standard})
endfunction()

# Old code bases are still compiled as C++98, so the headers must allow it.
function(create_legacy_tests)
  create_one_local_test(lanes 98)
endfunction()

function(create_local_tests)
  foreach(name IN LISTS CUDA_LOCAL_TESTS)
    create_one_local_test(${name} 17)
  endforeach()
endfunction()

set(CUDA_LOCAL_TESTS)
list(APPEND CUDA_LOCAL_TESTS axpy)

create_legacy_tests()
create_local_tests()
