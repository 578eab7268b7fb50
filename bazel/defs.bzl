"""C++ rules with libprof's flags. The flags are here, not in .bazelrc, so that consumers get them."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"] + select({
    Label("//bazel:werror"): ["-Werror"],
    "//conditions:default": [],
})

# In another project's workspace libprof is built as it is released, whatever that project's mode.
_IS_DEPENDENCY = Label("//bazel").workspace_name != ""

_COPTS = (["-O2", "-DNDEBUG"] if _IS_DEPENDENCY else []) + [
    "-std=c++17",
    "-fPIC",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
] + _WARNINGS

_ABSL = [Label("@libprof_deps//:absl")]

def _sources(name, srcs, testonly):
    """Returns srcs and deps that, under --config=unity, make the .cc files one translation unit."""
    units = [src for src in srcs if src.endswith(".cc")]
    if len(units) < 2:
        return srcs, []
    lines = ["'#include \"%s/%s\"'" % (native.package_name(), unit) for unit in units]
    native.genrule(
        name = name + "_unity",
        outs = [name + "_unity.cc"],
        cmd = "printf '%%s\\n' %s >$@" % " ".join(lines),
        tags = ["manual"],
    )
    cc_library(name = name + "_units", textual_hdrs = units, testonly = testonly)
    if _IS_DEPENDENCY:
        return [src for src in srcs if src not in units] + [name + "_unity.cc"], [name + "_units"]
    unity = Label("//bazel:unity")
    return (
        [src for src in srcs if src not in units] +
        select({unity: [name + "_unity.cc"], "//conditions:default": units}),
        select({unity: [name + "_units"], "//conditions:default": []}),
    )

def _fuzz_test(name):
    """Adds X_fuzzer_test, which runs X_fuzzer from X_seeds for a while. It needs --config=asan."""
    seeds = name.removesuffix("_fuzzer") + "_seeds"
    cc_binary(
        name = name + "_program",
        deps = [name],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        testonly = True,
    )
    native.sh_test(
        name = name + "_test",
        srcs = [Label("//tools:fuzz.sh")],
        args = ["$(rootpath %s_program)" % name, "$(rootpaths %s)" % seeds],
        data = [name + "_program", seeds],
        tags = ["manual", "fuzzing"],
    )

def prof_library(name, srcs = [], deps = [], copts = [], testonly = False, **kwargs):
    """A library of libprof's own code. Abseil is always at hand."""
    srcs, units = _sources(name, srcs, testonly)
    cc_library(
        name = name,
        srcs = srcs,
        deps = deps + _ABSL + units,
        copts = _COPTS + (["-O0"] if testonly else []) + copts,
        linkstatic = True,
        testonly = testonly,
        **kwargs
    )
    if "fuzzer" in kwargs.get("tags", []):
        _fuzz_test(name)

def prof_binary(name, deps = [], copts = [], **kwargs):
    """A program or shared library of libprof's own code."""
    cc_binary(name = name, deps = deps + _ABSL, copts = _COPTS + copts, **kwargs)

def prof_test(name, srcs, deps = [], copts = [], size = "medium", **kwargs):
    """A GoogleTest program. Tests build unoptimised, which is three times as fast."""
    srcs, units = _sources(name, srcs, True)
    cc_test(
        name = name,
        srcs = srcs,
        deps = deps + _ABSL + [Label("//bazel:gtest_main")] + units,
        copts = _COPTS + ["-O0"] + copts,
        size = size,
        **kwargs
    )

def prof_host(name, copts = [], linkopts = [], **kwargs):
    """A C or C++ program to profile, built as users build theirs: -O2, no frame pointers."""
    cc_binary(
        name = name,
        copts = ["-O2", "-g", "-fomit-frame-pointer"] + _WARNINGS + copts,
        linkopts = ["-pthread"] + linkopts,
        **kwargs
    )
