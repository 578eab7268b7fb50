#ifndef LIBPROF_TESTS_SIM_CUDA_PAIRS_H_
#define LIBPROF_TESTS_SIM_CUDA_PAIRS_H_

#include <cuda.h>

// Defines a blocking function and its twin that takes a stream, which return a
// `Result`. As they are
// extern "C", the compiler holds their parameters to CUDA's headers.
#define SIM_UNWRAP(...) __VA_ARGS__
#define SIM_PAIR(Result, blocking, async, parameters, action, arguments) \
  extern "C" Result blocking parameters {                                \
    return action(__func__, SIM_UNWRAP arguments);                       \
  }                                                                      \
  extern "C" Result async(SIM_UNWRAP parameters, CUstream stream) {      \
    return action(__func__, SIM_UNWRAP arguments, stream);               \
  }

#endif  // LIBPROF_TESTS_SIM_CUDA_PAIRS_H_
