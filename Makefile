# Each target creates what it needs. ARGS goes to its program: make try ARGS="--host claude"
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := pip install --quiet --disable-pip-version-check -c constraints.txt
INSTALL := $(BIN)/python -m $(PIP_INSTALL)
HOSTS := tests/real_hosts/node_modules/.installed
VOICE := .venv/voice
# The real hosts get a network with only loopback. Where there is no `unshare`, pass OFFLINE=
OFFLINE ?= $(BIN)/python scripts/offline.py

.PHONY: try test test-hosts test-voice recordings lint soak bench picture

try: .venv/.runtime
	@$(BIN)/clawhold try $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -q -n 2 $(ARGS)

test-hosts: .venv/.dev $(HOSTS)
	$(OFFLINE) $(BIN)/pytest -q -m real_hosts $(ARGS)

test-voice: $(VOICE)/whisper-tiny/model.bin
	$(VOICE)/bin/pytest -q -m real_speech tests/speech $(ARGS)

recordings: .venv/.dev $(HOSTS)
	RECORD=1 $(OFFLINE) $(BIN)/pytest -q -m real_hosts tests/hosts/test_dialogue.py $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: .venv/.dev $(HOSTS)
	$(OFFLINE) $(BIN)/python -m benchmarks $(ARGS)

picture: .venv/.dev $(HOSTS)
	$(OFFLINE) $(BIN)/python -m scripts.picture docs/try.svg

.venv/.runtime: pyproject.toml constraints.txt
	@echo "Installing clawhold into .venv" >&2
	@$(PYTHON) -m venv .venv </dev/null
	@$(INSTALL) -e . </dev/null >&2
	@touch $@

.venv/.dev: .venv/.runtime
	$(INSTALL) -e '.[dev]'
	@touch $@

# An environment of its own, so that all other tests run without the extra.
# torch and transformers only convert the model.
$(VOICE)/whisper-tiny/model.bin: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VOICE)
	$(VOICE)/bin/python -m $(PIP_INSTALL) -e '.[dev,voice]' torch transformers
	$(VOICE)/bin/ct2-transformers-converter --model openai/whisper-tiny --quantization int8 \
	  --copy_files tokenizer.json preprocessor_config.json --force --output_dir $(@D)

$(HOSTS): tests/real_hosts/package.json
	cd tests/real_hosts && npm install --no-package-lock --no-audit --no-fund
	@touch $@
