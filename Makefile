PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_BUILD = cmake --build $(1) --parallel $(JOBS) -- --no-print-directory --silent

.PHONY: all sanitized demo test lint format bench install clean

all: build/Makefile
	@$(call CMAKE_BUILD,build)

sanitized: build/sanitized/Makefile
	@$(call CMAKE_BUILD,build/sanitized)

build/Makefile:
	@scripts/install-packages build
	@cmake -S . -B build -DCMAKE_RULE_MESSAGES=OFF >/dev/null

build/sanitized/Makefile:
	@scripts/install-packages build test
	@cmake -S . -B build/sanitized -DCMAKE_RULE_MESSAGES=OFF -DSTINT_SANITIZE=ON -DSTINT_TESTS=ON >/dev/null

demo: all
	@scripts/install-packages demo
	@scripts/demo

test: all sanitized
	@scripts/install-packages test
	@scripts/test

lint: sanitized
	@scripts/install-packages lint
	@scripts/lint

format:
	@clang-format -i src/*/*.[ch] tests/*/*.[ch]

bench: all
	@scripts/install-packages test bench
	@PYTHONPATH=tests /usr/bin/python3 bench/bench.py

install: all
	install -D -m 755 build/stint "$(DESTDIR)$(PREFIX)/bin/stint"

clean:
	rm -rf build
