PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
SEEDS ?= 10000
FUZZ_SECONDS ?= 300
SITES ?= here 24.11 newest guest arm
FOLDER ?= $(HOME)
CMAKE_BUILD = cmake --build $(1) --parallel $(JOBS) -- --no-print-directory --silent

.PHONY: all sanitized client simulator simulate chaos demo test test-exhaustive test-trainers test-sites \
	test-here fuzz lint format bench install dist wheel clean

all: build/Makefile
	@$(call CMAKE_BUILD,build)

sanitized: build/sanitized/Makefile
	@$(call CMAKE_BUILD,build/sanitized)

client: build/client/Makefile
	@$(call CMAKE_BUILD,build/client)

build/Makefile:
	@scripts/install-packages build
	@cmake -S . -B build -DCMAKE_RULE_MESSAGES=OFF >/dev/null

build/sanitized/Makefile:
	@scripts/install-packages build test
	@cmake -S . -B build/sanitized -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_C_COMPILER=clang -DSTINT_SANITIZE=ON >/dev/null

build/client/Makefile: | build/Makefile
	@cmake -S . -B build/client -DCMAKE_RULE_MESSAGES=OFF -DSTINT_CLIENT=ON >/dev/null

demo: all
	@scripts/install-packages demo
	@scripts/demo

test: all sanitized client simulator
	@scripts/install-packages test
	@scripts/test

test-exhaustive: all sanitized
	@scripts/install-packages test exhaustive
	@/usr/bin/python3 -m pytest -q --tb=short --numprocesses=$$((3 * $(JOBS))) \
		-m "not slow and not heavy and not static" --stint=build/sanitized/stint
	@/usr/bin/python3 -m pytest -q --tb=short --numprocesses=$$(($(JOBS) + 2)) -m exhaustive

test-trainers: all
	@scripts/install-packages test
	@/usr/bin/python3 -m pytest -q --tb=short --numprocesses=$(JOBS) tests/e2e/test_trainers.py

test-sites: $(if $(filter arm,$(SITES)),dist,all)
	@scripts/install-packages test
	@scripts/test-sites "$(SITES)" -k "$(K)"

test-here: all
	@PYTHONPATH="tests:$$PYTHONPATH" python3 -m pytest -v --tb=short --noconftest -p support.here \
		tests/e2e/test_conformance.py --stint=build/stint \
		--folder="$(FOLDER)" --settings="$(SETTINGS)" -k "$(K)"

simulator: all
	@cmake --build build --target simulate --parallel $(JOBS) -- --no-print-directory --silent

simulate: simulator
	@build/simulate --seeds $(SEEDS) --jobs $(JOBS)

chaos: all
	@scripts/install-packages test
	@/usr/bin/python3 -m pytest -q --tb=short --numprocesses=12 --long -m chaos

fuzz: sanitized
	@scripts/fuzz -max_total_time=$(FUZZ_SECONDS)

lint:
	@scripts/install-packages build test lint
	@scripts/lint

format:
	@clang-format -i src/*/*.[ch] src/*/*/*.[ch] tests/*/*.[ch]

bench: all
	@scripts/install-packages test bench
	@cmake --build build --target draws draw_times many_nodes -- --no-print-directory --silent
	@PYTHONPATH=tests /usr/bin/python3 bench/bench.py $(ONLY)

install: all
	@scripts/install "$(DESTDIR)$(PREFIX)"

dist: all
ifeq ($(shell uname -m),aarch64)
	@scripts/dist build
else
	@JOBS=$(JOBS) scripts/cross-build
	@JOBS=$(JOBS) scripts/mac-build
	@scripts/dist build aarch64=build/aarch64/stint macos=build/macos/stint
endif

wheel: dist
	@python3 python/wheel_backend.py dist build/$$(build/stint --version | tr ' ' -)-linux-*.tar.gz

clean:
	rm -rf build dist
