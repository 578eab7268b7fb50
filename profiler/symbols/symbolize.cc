#include "profiler/symbols/symbolize.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "profiler/symbols/module_symbols.h"

namespace prof {
namespace {

// The rows of Timeline::symbols, by module and address.
class StoredSymbols {
 public:
  explicit StoredSymbols(const Timeline& timeline) {
    const StackTable& table = timeline.stacks;
    for (const Symbol& symbol : timeline.symbols) {
      if (symbol.frames == kEmptyStack) continue;
      rows_.emplace_back(KeyOf(table, table[symbol.frames].frame),
                         symbol.frames);
    }
    std::sort(rows_.begin(), rows_.end());
  }

  StackId Find(const StackTable& table, FrameId frame) const {
    const Key key = KeyOf(table, frame);
    const auto it = std::lower_bound(rows_.begin(), rows_.end(),
                                     std::pair(key, kEmptyStack));
    return it != rows_.end() && it->first == key ? it->second : kEmptyStack;
  }

 private:
  using Key = std::pair<ModuleId, uint64_t>;

  static Key KeyOf(const StackTable& table, FrameId frame) {
    return {table.FunctionOf(frame).module, table[frame].address};
  }

  std::vector<std::pair<Key, StackId>> rows_;
};

bool IsNameless(const Function& function) {
  return function.kind == FrameKind::kNative && function.name == StringId{};
}

std::string_view ModuleName(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

void ResolveModule(ModuleId id, const Addresses& addresses,
                   Timeline& timeline) {
  StackTable& table = timeline.stacks;
  const Module module = table[id];
  const std::string path(table[module.path]);
  const absl::StatusOr<ModuleFiles> files =
      FindModuleFiles({path, std::string(table[module.build_id]),
                       module.file_bytes, module.modified_ns});
  if (!files.ok()) {
    timeline.AddNote(absl::StrCat(
        "Frames in ", path, " have no names: ", files.status().message(), "."));
    return;
  }
  const ModuleSymbols symbols =
      ReadModuleSymbols(*files, ModuleName(path), addresses);
  for (const auto* file : {&files->code, &files->debug, &files->supplement}) {
    if (*file == nullptr || !(*file)->Changed()) continue;
    timeline.AddNote(absl::StrCat("Frames in ", path,
                                  " have no names: ", (*file)->path(),
                                  " changed while it was read."));
    return;
  }
  if (symbols.damaged) {
    timeline.AddNote(absl::StrCat(
        "Lines and inlined frames in ", path,
        " may be missing: some of its debug information could not be read."));
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    StackId stack = kEmptyStack;
    for (const SourceFrame& frame : symbols.frames[i]) {
      const FunctionId function =
          table.Intern(Function{table.Intern(frame.function), id});
      stack = table.Child(
          stack,
          table.Intern(Frame{function, addresses[i], table.Intern(frame.file),
                             frame.line, stack != kEmptyStack}));
    }
    if (stack != kEmptyStack) timeline.symbols.push_back({stack});
  }
}

FrameId FrameNamedAfterModule(const StackTable& from, FrameId id,
                              Renumberer& renumber, StackTable& to) {
  const ModuleId module = from.FunctionOf(id).module;
  std::string name(ModuleName(from[from[module].path]));
  if (name.empty()) name = "unknown";
  if (name[0] != '[') name = absl::StrCat("[", name, "]");
  const Function function{to.Intern(name), renumber(module)};
  return to.Intern(Frame{to.Intern(function), from[id].address});
}

}  // namespace

void ResolveSymbols(Timeline& timeline) {
  const StackTable& table = timeline.stacks;
  const StoredSymbols stored(timeline);
  std::map<ModuleId, Addresses> wanted;
  for (uint32_t i = 1; i < table.frames().size(); ++i) {
    const Function& function = table.FunctionOf(FrameId{i});
    if (IsNameless(function) && table[function.module].path != StringId{} &&
        stored.Find(table, FrameId{i}) == kEmptyStack) {
      wanted[function.module].push_back(table[FrameId{i}].address);
    }
  }
  for (auto& [module, addresses] : wanted) {
    std::sort(addresses.begin(), addresses.end());
    addresses.erase(std::unique(addresses.begin(), addresses.end()),
                    addresses.end());
    ResolveModule(module, addresses, timeline);
  }
}

Renumberer::FrameAppender SymbolAppender(const Timeline& timeline,
                                         Timeline& to) {
  // A frame is in many stacks, so what it becomes is worked out once.
  auto expansions = std::make_shared<std::vector<std::vector<FrameId>>>();
  auto stored = std::make_shared<const StoredSymbols>(timeline);
  return [&from = timeline.stacks, &to = to.stacks, expansions, stored](
             Renumberer& renumber, StackId stack, FrameId id) {
    if (!IsNameless(from.FunctionOf(id))) return to.Child(stack, renumber(id));
    if (Index(id) >= expansions->size())
      expansions->resize(from.frames().size());
    std::vector<FrameId>& frames = (*expansions)[Index(id)];
    if (frames.empty()) {
      frames = from.Frames(stored->Find(from, id));
      for (FrameId& frame : frames) frame = renumber(frame);
    }
    if (frames.empty())
      frames = {FrameNamedAfterModule(from, id, renumber, to)};
    for (const FrameId frame : frames) stack = to.Child(stack, frame);
    return stack;
  };
}

}  // namespace prof
