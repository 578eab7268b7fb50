"""The repositories that libprof builds against. Nothing here downloads through Bazel."""

def _folder_from(ctx, script):
    result = ctx.execute([ctx.path(script)], timeout = 3600, quiet = True)
    if result.return_code != 0:
        fail(result.stderr)
    return result.stdout.strip().splitlines()[-1]

def _deps_impl(ctx):
    prefix = _folder_from(ctx, Label("//tools:build_deps.sh"))
    for name in ["include", "lib", "licences"]:
        ctx.symlink(prefix + "/" + name, name)
    ctx.symlink(Label("//bazel:deps.BUILD"), "BUILD.bazel")

deps_repository = repository_rule(
    implementation = _deps_impl,
    environ = ["LIBPROF_CACHE", "LIBPROF_ABSEIL_SOURCE", "LIBPROF_LIBUNWIND_SOURCE"],
    local = True,
)

def _first_with(ctx, toolkit, folders, name):
    for folder in folders:
        if ctx.path("%s/%s/%s" % (toolkit, folder, name)).exists:
            return "%s/%s" % (toolkit, folder)
    fail("the CUDA toolkit in %s has no %s; point CUDA_PATH at a complete one" % (toolkit, name))

def _cuda_impl(ctx):
    toolkit = _folder_from(ctx, Label("//tools:find_cuda.sh"))
    includes = ["include", "targets/x86_64-linux/include", "extras/CUPTI/include"]
    libraries = ["lib64", "targets/x86_64-linux/lib", "extras/CUPTI/lib64"]
    ctx.symlink(_first_with(ctx, toolkit, includes, "cuda.h"), "include")
    ctx.symlink(_first_with(ctx, toolkit, includes, "cupti.h"), "cupti_include")
    ctx.file("toolkit.bzl", "NVCC = %r\nCUDA_LIBRARIES = %r\nCUPTI_LIBRARIES = %r\n" % (
        toolkit + "/bin/nvcc",
        _first_with(ctx, toolkit, libraries, "libcudart.so"),
        _first_with(ctx, toolkit, libraries, "libcupti.so"),
    ))
    ctx.symlink(Label("//bazel:cuda.BUILD"), "BUILD.bazel")

cuda_repository = repository_rule(
    implementation = _cuda_impl,
    environ = ["CUDA_PATH", "CUDA_HOME", "LIBPROF_CACHE"],
    local = True,
)

def libprof_dependencies(name = "libprof"):
    """Declares @libprof_deps (Abseil, libunwind) and @libprof_cuda (the toolkit's headers)."""
    deps_repository(name = name + "_deps")
    cuda_repository(name = name + "_cuda")
