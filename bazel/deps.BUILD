load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "absl",
    srcs = ["lib/libabsl.a"],
    hdrs = glob(["include/absl/**"]),
    includes = ["include"],
    linkopts = ["-pthread"],
)

cc_library(
    name = "unwind",
    srcs = [
        "lib/libunwind.a",
        "lib/libunwind-x86_64.a",
    ],
    hdrs = glob(["include/libunwind*.h"]),
    includes = ["include"],
)

filegroup(
    name = "licences",
    srcs = glob(["licences/*"]),
)
