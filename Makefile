# Each target installs what it needs. Downloads that are not crates go into .cache/.

.PHONY: demo test bench lint

demo:
	tests/setup/system.sh build
	cargo build --locked --release --bins
	rm -rf target/demo
	target/release/landbot demo --dir target/demo

test:
	tests/setup/system.sh test
	tests/setup/schemas.sh
	tests/setup/discord.sh
	tests/setup/buildbot.sh
	tests/setup/postgres.sh
	cargo test --locked --workspace --no-fail-fast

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
	shellcheck .ci/run tests/setup/*.sh
