// Budgets on GPU metrics, as a user's own test would hold them.

#include <cuda.h>
#include <unistd.h>

#include "prof/gtest.h"

namespace {

TEST(GpuBudgets, PassAndFailOnLiveWork) {
  constexpr size_t kBytes = 1 << 20;
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
  ASSERT_EQ(cuMemAlloc(&memory, kBytes), CUDA_SUCCESS);
  const prof::Profile profile = prof::Record([&] {
    for (int i = 0; i < 5; ++i) {
      PROF_SCOPE("step");
      {
        PROF_SCOPE("prepare");
        usleep(20'000);
      }
      EXPECT_EQ(cuMemsetD8Async(memory, 0, kBytes, nullptr), CUDA_SUCCESS);
      EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
    }
  });
  EXPECT_THAT(profile, prof::MeetsBudget("cpu_idle in prepare == 0"));
  EXPECT_THAT(profile,
              testing::Not(prof::MeetsBudget("gpu_idle_cause in step < 10%")));
}

}  // namespace
