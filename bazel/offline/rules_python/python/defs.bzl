"""Stands in for rules_python, which Bazel's own BUILD files load and libprof does not use."""

def _unused(name, **_kwargs):
    native.filegroup(name = name)

py_binary = _unused
py_library = _unused
py_test = _unused
