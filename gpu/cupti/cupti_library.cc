#include "gpu/cupti/cupti_library.h"

#include <cupti_version.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "gpu/driver/libraries.h"

namespace prof {
namespace {

std::string FolderOfLibrary(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}

std::vector<std::string> CuptiFolders() {
  std::vector<std::string> folders;
  if (const std::string runtime = LoadedLibrary("libcudart");
      !runtime.empty()) {
    // As in a toolkit, in an older toolkit, and in Python's wheels.
    for (const char* relative :
         {"", "../extras/CUPTI/lib64/", "../../../extras/CUPTI/lib64/",
          "../../cuda_cupti/lib/"}) {
      folders.push_back(FolderOfLibrary(runtime) + relative);
    }
  }
  folders.emplace_back();  // The loader's own search.
  for (const char* toolkit : std::initializer_list<const char*>{
           secure_getenv("CUDA_PATH"), secure_getenv("CUDA_HOME"),
           "/usr/local/cuda", "/opt/cuda"}) {
    if (toolkit == nullptr || toolkit[0] != '/') continue;
    for (const char* relative : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
      folders.push_back(absl::StrCat(toolkit, relative));
    }
  }
  return folders;
}

}  // namespace

std::vector<std::string> Cupti::Candidates(const Driver& driver) {
  if (std::string loaded = LoadedLibrary("libcupti"); !loaded.empty()) {
    return {loaded};
  }
  // NVIDIA's CUPTI can't attach to the simulation, which brings its own.
  const std::vector<std::string> folders =
      driver.simulated ? std::vector{FolderOfLibrary(driver.path)}
                       : CuptiFolders();
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    // A CUPTI needs a driver of its own major version or a later one.
    if (driver.version / 1000 != 12) paths.push_back(folder + "libcupti.so.13");
    paths.push_back(folder + "libcupti.so.12");
  }
  return paths;
}

std::optional<Cupti> Cupti::Open(const std::string& path) {
  void* const library = OpenLibrary(path, 0);
  if (library == nullptr) return std::nullopt;
  Cupti cupti;
  bool complete = true;
  const auto need = [&](const char* symbol, auto& function) {
    complete &= FindSymbol(library, symbol, function);
  };
  decltype(&cuptiGetVersion) get_version = nullptr;
  need("cuptiGetVersion", get_version);
  need("cuptiGetResultString", cupti.get_result_string);
  need("cuptiSubscribe", cupti.subscribe);
  need("cuptiUnsubscribe", cupti.unsubscribe);
  need("cuptiEnableCallback", cupti.enable_callback);
  need("cuptiGetCallbackName", cupti.get_callback_name);
  need("cuptiGetContextId", cupti.get_context_id);
  need("cuptiGetDeviceId", cupti.get_device_id);
  need("cuptiGetStreamIdEx", cupti.get_stream_id);
  need("cuptiGetTimestamp", cupti.get_timestamp);
  need("cuptiActivityRegisterTimestampCallback", cupti.register_clock);
  need("cuptiActivityRegisterCallbacks", cupti.register_buffers);
  need("cuptiActivityEnable", cupti.enable);
  need("cuptiActivityDisable", cupti.disable);
  need("cuptiActivityFlushAll", cupti.flush_all);
  need("cuptiActivityGetNextRecord", cupti.get_next_record);
  need("cuptiActivityGetNumDroppedRecords", cupti.get_dropped);
  need("cuptiFinalize", cupti.finalize);
  if (!complete || get_version(&cupti.version) != CUPTI_SUCCESS ||
      cupti.version < kCuptiOfCuda12 || cupti.version >= kCuptiOfCuda14) {
    return std::nullopt;
  }
  return cupti;
}

std::string Cupti::Describe(CUptiResult result) const {
  const char* text = nullptr;
  if (get_result_string(result, &text) == CUPTI_SUCCESS && text != nullptr) {
    return text;
  }
  return absl::StrCat("error ", static_cast<int>(result));
}

}  // namespace prof
