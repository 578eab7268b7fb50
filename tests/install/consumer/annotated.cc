// Uses the C++ headers, and needs no libprof under PROF_DISABLE.
#include <prof/prof.hpp>

int main() {
  PROF_SCOPE("main");
  prof_range_push("step");
  prof_mark("here");
  prof_range_pop();
  const auto scope = prof::CudaScope::DeviceWait();
}
