#ifndef LIBPROF_REPORT_DIFF_DIFF_REPORT_H_
#define LIBPROF_REPORT_DIFF_DIFF_REPORT_H_

#include <string>

#include "report/diff/comparison.h"
#include "report/page/page.h"

namespace prof {

// The outputs of `prof diff`.
std::string DiffText(const Comparison& comparison, const PageStyle& style);
std::string DiffMarkdown(const Comparison& comparison);
std::string DiffJson(const Comparison& comparison);
// A flame graph as one SVG image with no script: red grew, and blue shrank.
std::string DiffFlameGraph(const Runs& runs, const Comparison& comparison);

// What they share. The verdict is a sentence.
std::string DescribeVerdict(const Comparison& comparison);
// "100 ms -> 112 ms, +12.0%".
std::string DescribeChange(Metric metric, const Change& change);

}  // namespace prof

#endif  // LIBPROF_REPORT_DIFF_DIFF_REPORT_H_
