#pragma once

// Marks arithmetic that is compiled into CPU loops and CUDA kernels alike.
#ifdef __CUDACC__
#define PADDLE_COMPAT_INLINE __host__ __device__ __forceinline__
#else
#define PADDLE_COMPAT_INLINE inline __attribute__((always_inline))
#endif
