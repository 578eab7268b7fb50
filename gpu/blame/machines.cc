#include "gpu/blame/machines.h"

#include <algorithm>

namespace prof {

void Machines::AddWindow(const Window& window) {
  ProcessState& process = (*this)[window.process];
  process.windows.Add({window.start_ns, window.end_ns});
  for (DeviceId device : process.devices) {
    GpuOf(device).windows.Add({window.start_ns, window.end_ns});
  }
}

void Machines::Join(DeviceId device, const Timeline& tables) {
  const ProcessId user = tables[device].process;
  size_t index = gpus_.size();
  if (tables[device].uuid != StringId{}) {
    const size_t known =
        gpu_by_uuid_
            .try_emplace(
                {tables[user].host, tables[user].boot_id, tables[device].uuid},
                index)
            .first->second;
    // Two devices of one process are slices of a GPU, which run on their own.
    if (known < index && std::count(gpus_[known].users.begin(),
                                    gpus_[known].users.end(), user) == 0) {
      index = known;
    }
  }
  if (index == gpus_.size()) gpus_.emplace_back();
  if (Index(device) >= places_.size()) places_.resize(Index(device) + 1);
  places_[Index(device)] = {true, user, index};

  GpuState& gpu = gpus_[index];
  gpu.devices.push_back(device);
  gpu.users.push_back(user);
  ProcessState& process = (*this)[user];
  process.devices.push_back(device);
  for (const Interval& window : process.windows) gpu.windows.Add(window);
}

}  // namespace prof
