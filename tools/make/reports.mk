.PHONY: bench-diff

bench-diff:
	@tools/setup.sh build
	$(BAZEL) build $(BAZEL_FLAGS) //cli:prof //benchmarks/diff:workload
	python3 benchmarks/diff/error_rates.py bazel-bin/cli/prof bazel-bin/benchmarks/diff/workload
