# `make` builds both forms of the plugin; `make PLUGIN_NAME.so` needs only a C compiler.
NAME := PLUGIN_NAME
CLANG ?= clang
CFLAGS ?= -O2 -Wall -Wextra
# Fused multiply-adds would make the two forms disagree.
COMMON := -std=c11 -ffp-contract=off -fvisibility=hidden -Isdk
SOURCES := policy.c sdk/evictlab.h sdk/evictlab_abi.h

all: $(NAME).so $(NAME).wasm

$(NAME).so: $(SOURCES)
	@command -v $(firstword $(CC)) >/dev/null || { echo "No C compiler. Install one: sudo apt install gcc (macOS: xcode-select --install)" >&2; exit 1; }
	$(CC) $(CFLAGS) $(COMMON) -shared -fPIC -o $@ policy.c

$(NAME).wasm: $(SOURCES)
	@command -v "$$($(CLANG) --target=wasm32 -print-prog-name=wasm-ld 2>/dev/null)" >/dev/null || { echo "Wasm needs clang and lld. Install them: sudo apt install clang lld (macOS: brew install llvm lld)" >&2; exit 1; }
	$(CLANG) $(CFLAGS) $(COMMON) --target=wasm32 -mbulk-memory -ffreestanding -nostdlib -Wl,--no-entry,--export-dynamic,--stack-first -o $@ policy.c

clean:
	rm -f $(NAME).so $(NAME).wasm

.PHONY: all clean
