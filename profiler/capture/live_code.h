#ifndef LIBPROF_PROFILER_CAPTURE_LIVE_CODE_H_
#define LIBPROF_PROFILER_CAPTURE_LIVE_CODE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "profiler/modules/module_map.h"
#include "profiler/unwind/memory.h"
#include "profiler/unwind/rule_cache.h"
#include "profiler/unwind/walker.h"

namespace prof {

// What it hands to captures is static, since one may outlast the service.
// There is one at a time. Only one thread at a time may Publish or Reclaim.
class CodePublisher {
 public:
  CodePublisher();
  CodePublisher(const CodePublisher&) = delete;
  CodePublisher& operator=(const CodePublisher&) = delete;
  ~CodePublisher();

  void Publish(ModuleMap::Update update);
  // Frees the snapshots that no capture can still be using.
  void Reclaim();
  // Ends all use of the snapshots. False if a capture would not finish, and
  // what they refer to must be kept.
  bool Withdraw();

  // Bracket a dlclose and the Publish after it. In between, stacks are cut at
  // any module that might be going, rather than read it or trust its name.
  static void BeginUnload();
  static void EndUnload();

 private:
  std::vector<std::unique_ptr<const ModuleSnapshot>> snapshots_;
};

RuleCache& SharedRuleCache();

// The published modules, for the length of one capture. Free until the first
// Find. Signal-safe.
class LiveCode final : public CodeMap {
 public:
  LiveCode() = default;
  LiveCode(const LiveCode&) = delete;
  LiveCode& operator=(const LiveCode&) = delete;
  ~LiveCode() {
    if (reads_snapshot_) Release();
  }

  Code Find(uint64_t pc) override;
  bool IsRoot(uint64_t return_address, uint64_t sp) override;

 private:
  // A module's readable segments, in place.
  class Image final : public Memory {
   public:
    // False if it is no longer there.
    bool Open(const Mapping& mapping);

   private:
    bool MoveWindow(uint64_t address, uint64_t size) override;

    const Mapping* mapping_ = nullptr;
  };

  bool HoldOffUnloads();
  void Release() const;

  const ModuleSnapshot* snapshot_ = nullptr;
  Image image_;
  bool reads_snapshot_ = false;
  bool holds_off_unloads_ = false;
};

}  // namespace prof

#endif  // LIBPROF_PROFILER_CAPTURE_LIVE_CODE_H_
