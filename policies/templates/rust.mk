# `make` builds both forms of the plugin; `make PLUGIN_NAME.so` needs no wasm toolchain.
NAME := PLUGIN_NAME
WASM := wasm32-unknown-unknown
DYLIB := $(if $(filter Darwin,$(shell uname)),dylib,so)
SOURCES := Cargo.toml $(shell find src sdk/src -name '*.rs')

all: $(NAME).so $(NAME).wasm

$(NAME).so: $(SOURCES) | have-cargo
	cargo build --release --target-dir target
	cp target/release/libpolicy.$(DYLIB) $@

$(NAME).wasm: $(SOURCES) | have-cargo
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || { echo "Rust's wasm target is missing. Install it: rustup target add $(WASM)" >&2; exit 1; }
	cargo build --release --target-dir target --target $(WASM)
	cp target/$(WASM)/release/policy.wasm $@

have-cargo:
	@command -v cargo >/dev/null || { echo "Rust is missing. Install it: curl https://sh.rustup.rs -sSf | sh" >&2; exit 1; }

clean:
	rm -rf target $(NAME).so $(NAME).wasm

.PHONY: all have-cargo clean
