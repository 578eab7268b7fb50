#ifndef PROF_CUDA_H_
#define PROF_CUDA_H_

#include "prof/base.h"

#endif /* PROF_CUDA_H_ */
