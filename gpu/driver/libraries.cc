#include "gpu/driver/libraries.h"

#include <link.h>

#include <array>
#include <climits>
#include <cstdio>

#include "absl/strings/match.h"
#include "profiler/hooks/loader_lock.h"

namespace prof {

std::string LoadedLibrary(std::string_view prefix) {
  // Nothing may allocate, and so throw, while the loader's lock is held.
  struct Search {
    std::string_view prefix;
    std::array<char, PATH_MAX> path;
  } search;
  search.prefix = prefix;
  search.path[0] = '\0';
  const ForkGuard no_fork;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        const std::string_view path = module->dlpi_name;
        if (!absl::StartsWith(path.substr(path.rfind('/') + 1),
                              search.prefix)) {
          return 0;
        }
        (void)std::snprintf(search.path.data(), search.path.size(), "%s",
                            module->dlpi_name);
        return 1;
      },
      &search);
  return search.path.data();
}

void* LibraryHolding(const void* address) {
  Dl_info info;
  if (dladdr(address, &info) == 0 || info.dli_fname == nullptr) return nullptr;
  return OpenLibrary(info.dli_fname, RTLD_NOLOAD);
}

void* OpenLibrary(const std::string& path, int flags) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
  if (library == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe)
  return library;
}

}  // namespace prof
