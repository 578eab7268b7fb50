"""A file cannot both read a built-in name and define it."""

# buildifier: disable=native-cc-info
NativeCcInfo = CcInfo

# buildifier: disable=native-cc-common
native_cc_common = cc_common
