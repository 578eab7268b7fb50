#include "cli/report/report.h"

#include "absl/strings/str_cat.h"
#include "cli/input/input.h"
#include "cli/input/terminal.h"
#include "report/json/json_report.h"
#include "report/tables/range_table.h"
#include "report/text/text_report.h"

namespace prof {
namespace {

struct ReportRequest {
  Input input;
  TextReportOptions text;
  bool json = false;
  size_t top = 0;  // 0: the default of the output.
};

CommandLine ReportCommandLine(ReportRequest& request) {
  TextReportOptions& text = request.text;
  CommandLine command{
      "report",
      "FILE... [options]",
      "Says where the time went, what kept the GPU idle and what the CPU "
      "waited for.\n"
      "A FILE is a recording, a PyTorch trace or an Nsight Systems SQLite "
      "export.",
      {{"json", 0, "", "print JSON", StoreIn(request.json)},
       {"top", 'n', "N", "rows in each list; 0 for all",
        StoreLimitIn(request.top)},
       {"metric", 0, "NAME", "list only this metric",
        StoreMetricIn(text.metric)},
       {"by", 0, "GROUP", "list it by site, function or range",
        StoreChoiceIn<std::optional<GroupBy>, GroupBy>(
            text.group_by, {{"site", GroupBy::kSite},
                            {"function", GroupBy::kFunction},
                            {"range", GroupBy::kScope}})},
       {"tree", 0, "ORDER", "show it as a tree: top-down or bottom-up",
        StoreChoiceIn<Tree, Tree>(text.tree, {{"top-down", Tree::kTopDown},
                                              {"bottom-up", Tree::kBottomUp}})},
       {"min-share", 0, "PERCENT", "the smallest branch of a tree (default 1%)",
        StorePercentIn(text.least_percent)},
       {"requests", 0, "NAME", "a server's request ranges (default *request*)",
        StoreIn(text.requests)}},
      {"prof report app.prof", "prof report trace.json.gz --json",
       "prof report app.prof --metric gpu_idle_cause --by range",
       "prof report app.prof --tree bottom-up --thread 'worker*' --from 2s",
       "prof report app.prof --framework mylib:: --function Solve"}};
  request.input.AddFlags(command.flags);
  AddSiteFlags(command.flags, text.sites);
  return command;
}

absl::StatusOr<std::string> ReportOnFiles(const ReportRequest& request,
                                          const Arguments& files) {
  const absl::StatusOr<Profile> profile = request.input.Read(files);
  if (!profile.ok()) return profile.status();
  TextReportOptions text = request.text;
  if (!text.requests.empty() &&
      !FindRequests(*profile, text.requests, text.sites)) {
    return absl::NotFoundError(absl::StrCat(
        "--requests: no range in the profile matches '", text.requests, "'"));
  }
  if (request.json) {
    JsonReportOptions options;
    if (request.top != 0) options.top = request.top;
    options.sites = text.sites;
    options.requests = text.requests;
    return JsonReport(*profile, options) + "\n";
  }
  // A report of one list has room for a longer one.
  constexpr size_t kRowsOfOneList = 25;
  if (text.metric || text.group_by) text.top = kRowsOfOneList;
  if (request.top != 0) text.top = request.top;
  return TextReport(*profile, text);
}

}  // namespace

int ReportCommand(const Arguments& arguments) {
  ReportRequest request;
  const CommandLine command = ReportCommandLine(request);
  Arguments files;
  if (const auto status = command.Parse(arguments, files)) return *status;
  const TextReportOptions& text = request.text;
  if (text.tree != Tree::kNone && (request.json || text.group_by)) {
    return command.Fail("--tree goes with neither --json nor --by");
  }
  request.text.style = {OutputColumns(), OutputTakesColour()};

  const absl::StatusOr<std::string> report = ReportOnFiles(request, files);
  const absl::Status status = report.ok() ? Print(*report) : report.status();
  return status.ok() ? 0 : command.Fail(status);
}

}  // namespace prof
