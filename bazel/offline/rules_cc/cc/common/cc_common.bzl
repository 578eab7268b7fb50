"""Stands in for the part of rules_cc that names Bazel's own module."""

load(":native.bzl", "native_cc_common")

cc_common = native_cc_common
