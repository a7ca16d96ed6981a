# Each target installs what it needs. Downloads that are not crates go into .cache/.

CARGO_TARGET_DIR ?= target
# Twice the cores, because many tests mostly wait for a server or a lease.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

.PHONY: demo test test-quick bench lint deb check-deploy check-install

demo:
	tests/setup/system.sh build
	cargo build --locked --package landbot
	rm -rf target/demo
	$(CARGO_TARGET_DIR)/debug/landbot demo --dir target/demo

test:
	tests/setup/system.sh test
	tests/setup/browser.sh
	tests/setup/schemas.sh
	tests/setup/discord.sh
	tests/setup/buildbot.sh
	tests/setup/lit.sh
	tests/setup/postgres.sh
	TMPDIR="$$(tests/setup/tmpdir.sh)" cargo test --locked --workspace --no-fail-fast

# The decisions and the log reader alone, which need no server and few dependencies.
test-quick:
	tests/setup/system.sh build
	cargo test --locked --package landbot-core --package landbot-blame --no-fail-fast

bench:
	tests/setup/system.sh bench
	tests/setup/buildbot.sh
	cargo build --locked --release --bins
	target/release/landbot-bench target/release/landbot target/bench

lint:
	tests/setup/system.sh lint
	tests/setup/linters.sh
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	.cache/linters/bin/ruff check --no-cache . tests/buildbot/master.cfg
	.cache/linters/bin/ruff format --no-cache --check .
	.cache/linters/bin/mypy --strict --allow-subclassing-any --cache-dir .cache/mypy tests/buildbot/*.py
	shellcheck .ci/run tests/setup/*.sh tests/lint/*.sh tests/deploy/*.sh deploy/action/*.sh deploy/release/*.sh deploy/debian/build.sh deploy/debian/postinst deploy/debian/prerm
	.cache/deny/bin/cargo-deny --locked check licenses bans sources
	tests/lint/advisories.sh

deb:
	tests/setup/system.sh deb
	cargo build --locked --release --package landbot
	deploy/debian/build.sh $(CARGO_TARGET_DIR)/release/landbot $(CARGO_TARGET_DIR)/landbot.deb

check-deploy:
	tests/setup/system.sh deploy
	tests/setup/deploy.sh
	tests/deploy/check.sh

check-install: deb
	tests/deploy/install.sh deb $(CARGO_TARGET_DIR)/landbot.deb
	CARGO_TARGET_DIR=$(abspath $(CARGO_TARGET_DIR)) tests/deploy/install.sh git
