"""Stands in for Skylib, which Bazel's own BUILD files load and libprof does not use."""

def bzl_library(name, **_kwargs):
    native.filegroup(name = name)
