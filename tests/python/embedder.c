// embedder LIBRARY SCRIPT: loads Python as a plugin, runs it, and unloads it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void* python = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (python == NULL) {
    fputs(dlerror(), stderr);
    return 77;
  }
  ((void (*)(void))dlsym(python, "Py_Initialize"))();
  const int failed =
      ((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(argv[2]);
  ((void (*)(void))dlsym(python, "Py_Finalize"))();
  dlclose(python);
  for (int i = 0; i < 30000000; ++i) __asm__ volatile("");
  return failed != 0;
}
