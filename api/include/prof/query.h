#ifndef PROF_QUERY_H_
#define PROF_QUERY_H_

#include "prof/base.h"

#endif /* PROF_QUERY_H_ */
