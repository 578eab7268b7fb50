// Compiled by the tests in many ways. It has no includes, to compile quickly.
extern "C" int puts(const char* text);

volatile int sink;

#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

namespace shapes {

template <typename T>
struct Box {
  INLINE void operator+=(T amount) { sink = sink + amount; }
  NOINLINE T Fill(T count) {
    for (T i = 0; i < count; ++i) *this += i;
    return sink;
  }
};

namespace {
INLINE void Hidden(int n) { sink = sink * n; }
template <typename T>
INLINE void Twice(T n) {
  Hidden(n);
  sink = sink ^ 5;
}
}  // namespace

void (*volatile hidden)(int) = Hidden;
void (*volatile twice)(unsigned long) = Twice<unsigned long>;

static INLINE void OnlyInlined() { sink = sink - 7; }

}  // namespace shapes

// Large, so that once the linker has dropped it, its addresses overlap others.
#ifndef SEED
void Dropped() {
  __asm__ volatile(".skip 20000, 0x90");
  shapes::OnlyInlined();
}
#endif

[[gnu::cold]] NOINLINE void Complain() { puts("unlikely"); }

static NOINLINE int Cloned(int n, int always_three) {
  if (n == 12345) Complain();
  shapes::Twice<unsigned long>(n);
  shapes::OnlyInlined();
  return sink * always_three;
}

int main(int argc, char**) {
  shapes::hidden(argc);
  shapes::twice(argc);
  const auto lambda = [&](int n) NOINLINE { return Cloned(n + argc, 3); };
  return shapes::Box<int>().Fill(lambda(argc)) == 1;
}
