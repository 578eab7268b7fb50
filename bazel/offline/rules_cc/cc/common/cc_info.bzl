"""Stands in for the part of rules_cc that names Bazel's own provider."""

load(":native.bzl", "NativeCcInfo")

CcInfo = NativeCcInfo
