// A plugin that calls hooked functions, built in several ways.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

int hooked_answer(void);

static pid_t (*volatile pointer)(void) = getppid;

int call_answer(void) { return hooked_answer(); }
int call_getppid(void) { return getppid(); }
int call_pointer(void) { return pointer(); }

// Neither is a tail call, so that the loader sees this module as the caller.
void* open_from_plugin(const char* file) {
  void* volatile handle = dlopen(file, RTLD_LAZY);
  return handle;
}

void* find_from_plugin(void* handle, const char* symbol) {
  void* volatile address = dlsym(handle, symbol);
  return address;
}
