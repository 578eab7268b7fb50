#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "report/budget/budget.h"
#include "report/budget/text_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const prof::TextLine& line :
       prof::MeaningfulLines({reinterpret_cast<const char*>(data), size})) {
    const auto budget = prof::ParseBudget(line.text);
    if (!budget.ok()) continue;
    // A baseline's key must itself be a measure, and the same one.
    const auto again = prof::ParseBudget(budget->Measure() + " >= 0");
    if (!again.ok() || again->Measure() != budget->Measure()) std::abort();
  }
  return 0;
}
