# A thin layer over Bazel. Each target installs what it lacks.
BAZEL := tools/bazel.sh
# Every build that make starts shares these, so that none undoes another's work.
BAZEL_FLAGS := --config=unity

.PHONY: all test lint
all:
	@tools/setup.sh build
	$(BAZEL) build $(BAZEL_FLAGS) //:libprof.so //cli:prof

test:
	@tools/setup.sh build test
	$(BAZEL) test $(BAZEL_FLAGS) $(TEST_FLAGS) //...

lint:
	@tools/setup.sh build
	tools/lint.sh

include $(wildcard tools/make/*.mk)
