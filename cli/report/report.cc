#include "cli/report/report.h"

#include "cli/input/input.h"
#include "cli/input/terminal.h"
#include "report/json/json_report.h"

namespace prof {

int ReportCommand(const Arguments& arguments) {
  bool json = false;
  JsonReportOptions options;
  Input input;
  CommandLine command{"report",
                      "FILE... [options]",
                      "Says where the time went, what kept the GPU idle and "
                      "what the CPU waited for.",
                      {{"json", 0, "", "print JSON", StoreIn(json)},
                       {"top", 'n', "N", "rows in each list (0: all)",
                        StoreLimitIn(options.top)}},
                      {"prof report app.prof --json"}};
  input.AddFlags(command.flags);
  AddSiteFlags(command.flags, options.sites);
  Arguments files;
  if (const auto status = command.Parse(arguments, files)) return *status;

  const absl::StatusOr<Profile> profile = input.Read(files);
  if (!profile.ok()) return command.Fail(profile.status());
  const absl::Status status = Print(JsonReport(*profile, options) + "\n");
  return status.ok() ? 0 : command.Fail(status);
}

}  // namespace prof
