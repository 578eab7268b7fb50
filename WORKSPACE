workspace(name = "libprof")

load("//bazel:repositories.bzl", "libprof_dependencies")

libprof_dependencies()
