#ifndef PROF_CUDA_HPP_
#define PROF_CUDA_HPP_

#include "prof/cuda.h"

#endif  // PROF_CUDA_HPP_
