// Linked at a fixed address. Taking malloc's address then gives every module
// this program's PLT stub as malloc, the C library too.
#include <stdlib.h>
#include <string.h>

void* (*volatile allocate)(size_t);
void* volatile seen;

int main(void) {
  allocate = malloc;
  seen = allocate(1000);
  seen = strdup("123456789");
  free(seen);
  return allocate != malloc;
}
