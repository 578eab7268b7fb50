# A thin layer over Bazel. Each target installs what it lacks.
BAZEL := tools/bazel.sh

.PHONY: all test
all:
	@tools/setup.sh build
	$(BAZEL) build //:libprof.so //cli:prof

test:
	@tools/setup.sh build test
	$(BAZEL) test //...

include $(wildcard tools/make/*.mk)
