#include "report/builder/profile_builder.h"

#include "profiler/renumberer.h"

namespace prof {
ProfileBuilder::ProfileBuilder(const BuildOptions&) {}
void ProfileBuilder::Add(const Timeline& part, int64_t) {
  Renumberer(part, all_).CopyAll();
}
Profile ProfileBuilder::Finish() && { return Profile{std::move(all_)}; }

}  // namespace prof
