// Every CUDA compilation sees this before the standard library, whatever its
// language standard.

#ifndef __CLANG_CUDA_WRAPPERS_BITS_CPP_CONFIG
#define __CLANG_CUDA_WRAPPERS_BITS_CPP_CONFIG

// Launch limits.
#define __CUDA_WARP_SIZE 32
#define __CUDA_MAX_BLOCK_SIZE 1024

// Execution spaces mean nothing to a compiler that has only the host.
#ifndef __CUDA__
#define __host__
#define __device__
#define __global__
#endif

namespace __cuda {

// How many blocks it takes to give each item a thread.
__host__ __device__ inline int __blocks_for(int __items, int __block_size) {
  return (__items + __block_size - 1) / __block_size;
}

// A thread's place in its warp.
__device__ inline int __lane_of(int __index) {
  return __index % __CUDA_WARP_SIZE;
}

} // namespace __cuda

namespace std {

// What the standard library calls on the host, for the device.
__device__ inline void __terminate_on_device() { __builtin_trap(); }

} // namespace std

#endif
