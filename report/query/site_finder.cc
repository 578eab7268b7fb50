#include "report/query/site_finder.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "report/strings/names.h"

namespace prof {
namespace {

constexpr const char* kSystemPatterns[] = {
    "libc.so",       "libc-",
    "libm.so",       "libm-",
    "libpthread",    "libdl",
    "librt.",        "ld-linux",
    "ld-musl",       "libgcc_s",
    "linux-vdso",    "[vdso]",
    "libnuma",       "/usr/include/*/bits/",
    "libprof.so",    "prof::v1::",
    "include/prof/", "libcuda",
    "libcupti",      "libcublas",
    "libcudnn",      "libcufft",
    "libcurand",     "libcusolver",
    "libcusparse",   "libcutensor",
    "libnccl",       "libnvrtc",
    "libnvJitLink",  "libnvidia-",
    "libnvToolsExt", "nvtx3::",
    "/nvtx3/",       "/include/cuda_runtime",
    "/include/crt/", "/*.cudafe1.stub.c"};

// What static linking, and nvcc, put into the user's own program.
constexpr const char* kSystemFunctionStarts[] = {
    "__cuda",  "libcudart_static_", "__device_stub_", "__wrapper__device_stub_",
    "__libc_", "prof_cuda_",        "prof_range_"};

bool IsSystemFunction(std::string_view name) {
  return name == "_start" ||
         std::any_of(
             std::begin(kSystemFunctionStarts), std::end(kSystemFunctionStarts),
             [&](const char* start) { return absl::StartsWith(name, start); });
}

// PyTorch's profiler opens a range of a new name for each step.
bool IsProfilersStep(std::string_view name) {
  return absl::StartsWith(name, "ProfilerStep#");
}

// A frame, as patterns see it. Paths get a leading '/', so that "/torch/" also
// matches a relative one.
struct FrameText {
  std::string name;
  std::string file;
  std::string library;

  bool Matches(std::string_view pattern) const {
    if (absl::StrContains(pattern, "::")) return Starts(name, pattern);
    if (!absl::StrContains(pattern, '/'))
      return Starts(FileName(library), pattern);
    const std::string anywhere = absl::StrCat("*", pattern, "*");
    return MatchesPattern(anywhere, file) || MatchesPattern(anywhere, library);
  }

  static bool Starts(std::string_view text, std::string_view pattern) {
    return !text.empty() && MatchesPattern(absl::StrCat(pattern, "*"), text);
  }
};

// nvcc gives each kernel a host function of the same name, which calls a stub.
bool IsHostSideOfKernel(std::string_view name, std::string_view callee,
                        std::string_view op) {
  const bool calls_stub = absl::StrContains(callee, "__device_stub_");
  if (!calls_stub && op.empty()) return false;
  const std::string bare = BareName(name);
  if (bare == BareName(op)) return true;
  const std::string last = bare.substr(bare.rfind(':') + 1);
  return calls_stub &&
         (absl::StrContains(callee, absl::StrCat(last.size(), last)) ||
          absl::EndsWith(BareName(callee), absl::StrCat("_stub_", last)));
}

}  // namespace

std::vector<std::string> DefaultFrameworks() {
  return {"std::",       "__gnu_cxx::", "/include/c++/", "libstdc++",
          "libc++",      "libjemalloc", "libtcmalloc",   "at::",
          "c10::",       "torch::",     "aten::",        "autograd::",
          "libtorch",    "libc10",      "/torch/",       "thrust::",
          "cub::",       "cuda::std::", "Kokkos::",      "libkokkos",
          "python3",     "libpython",   "/lib-dynload/", "-packages/*.so",
          "libffi",      "/<frozen ",   "libmpi",        "libopen-pal",
          "libopen-rte", "libpmix",     "mca_",          "libucp",
          "libuct",      "libucs",      "libfabric",     "libgomp",
          "libomp",      "libiomp"};
}

SiteFinder::SiteFinder(const StackTable& stacks, SiteOptions options)
    : stacks_(stacks),
      options_(std::move(options)),
      owners_(stacks.frames().size()),
      places_(stacks.nodes().size()),
      found_(stacks.nodes().size()) {}

bool SiteFinder::IsUsers(FrameId id) {
  Owner& owner = owners_[Index(id)];
  if (owner != Owner::kUnknown) return owner == Owner::kUser;
  const Function& function = stacks_.FunctionOf(id);
  const FrameText text{
      BareName(stacks_[function.name]),
      absl::StrCat("/", stacks_[stacks_[id].file]),
      absl::StrCat("/", stacks_[stacks_[function.module].path])};
  const auto matches = [&](std::string_view pattern) {
    return text.Matches(pattern);
  };
  const bool is_framework =
      function.kind == FrameKind::kSynthetic || IsSystemFunction(text.name) ||
      absl::StartsWith(text.name, "<built-in ") || IsProfilersStep(text.name) ||
      std::any_of(std::begin(kSystemPatterns), std::end(kSystemPatterns),
                  matches) ||
      std::any_of(options_.frameworks.begin(), options_.frameworks.end(),
                  matches);
  owner = is_framework ? Owner::kFramework : Owner::kUser;
  return !is_framework;
}

size_t SiteFinder::FindLine(const std::vector<FrameId>& frames,
                            std::string_view api, std::string_view op) {
  const auto kind = [&](size_t i) {
    return stacks_.FunctionOf(frames[i]).kind;
  };
  const auto name = [&](size_t i) {
    return i < frames.size() ? stacks_.Name(frames[i]) : std::string_view();
  };
  // The insides of a static CUDA runtime have no names to know them by.
  size_t end = 0;
  size_t last_interpreted = frames.size();
  for (; end < frames.size(); ++end) {
    if (kind(end) == FrameKind::kInterpreted) last_interpreted = end;
    if (end > 0 && !api.empty() && kind(end) == FrameKind::kNative &&
        BareName(name(end)) == api) {
      break;
    }
  }
  const bool has_interpreted = last_interpreted < frames.size();

  size_t line = frames.size();
  int to_skip = options_.skip_frames;
  for (size_t i = end; i-- > 0;) {
    if (!IsUsers(frames[i])) continue;
    // A trace puts the ranges of a library among the lines that called it.
    if (kind(i) == FrameKind::kRange && has_interpreted) continue;
    if (kind(i) == FrameKind::kNative &&
        IsHostSideOfKernel(name(i), name(i + 1), op)) {
      continue;
    }
    line = i;
    if (to_skip-- <= 0) break;
  }
  const auto calls_range = [&](size_t i) {
    return kind(i) == FrameKind::kRange && i + 1 < end &&
           kind(i + 1) == FrameKind::kRange;
  };
  if (line == frames.size()) {
    if (has_interpreted) return last_interpreted;
    if (kind(0) != FrameKind::kRange) return end - 1;
    return IsProfilersStep(name(0)) && calls_range(0) ? 1 : 0;
  }
  // With only ranges to go by, the operator behind a CUDA call says more than
  // the range around it.
  const bool by_operator = !api.empty() && options_.skip_frames == 0;
  return by_operator && calls_range(line) ? line + 1 : line;
}

Place SiteFinder::FindCaller(StackId stack, std::string_view api,
                             std::string_view op) {
  const std::vector<FrameId> frames = stacks_.Frames(stack);
  Place place;
  if (frames.empty()) return place;
  const size_t line = FindLine(frames, api, op);
  place.line = frames[line];
  if (line + 1 < frames.size()) place.callee = frames[line + 1];
  return place;
}

const Place& SiteFinder::Find(StackId stack) {
  Place& place = places_[Index(stack)];
  if (found_[Index(stack)]) return place;
  found_[Index(stack)] = true;

  for (; stack != kEmptyStack; stack = stacks_[stack].parent) {
    const FrameId leaf = stacks_[stack].frame;
    const FrameKind kind = stacks_.FunctionOf(leaf).kind;
    const std::string_view name = stacks_.Name(leaf);
    if (kind == FrameKind::kApi) {
      place.api = leaf;
    } else if (kind == FrameKind::kOp) {
      place.op = leaf;
    } else if (kind == FrameKind::kSynthetic &&
               (name == "(queued)" || name == "(not started)")) {
      place.state = leaf;
    } else {
      break;
    }
  }
  const Place caller =
      FindCaller(stack, stacks_.Name(place.api), stacks_.Name(place.op));
  place.line = caller.line;
  place.callee = caller.callee;
  return place;
}

}  // namespace prof
