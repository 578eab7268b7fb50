/* Uses NVTX, and libprof's own annotations if the library is there. */
#include <nvtx3/nvToolsExt.h>
#include <time.h>

extern int prof_range_push(const char* name) __attribute__((weak));
extern int prof_range_pop(void) __attribute__((weak));
extern int prof_mark(const char* name) __attribute__((weak));

int main(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = sizeof event};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "load");
  nvtxDomainRangePushEx(domain, &event);
  const struct timespec nap = {0, 50000000};
  nanosleep(&nap, NULL);
  nvtxDomainRangePop(domain);
  event.message.registered = nvtxDomainRegisterStringA(domain, "request");
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
  if (prof_range_push != NULL) {
    prof_range_push("ours");
    prof_mark("our mark");
    prof_range_pop();
  }
  return 0;
}
