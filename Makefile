PYTHON ?= python3
BIN := .venv/bin
TS := clients/typescript
CHROMIUM = $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)
# The tests start Python some thousand times, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-lowest lint docs catalogue typescript bench bench-pause chaos fuzz validate-deploy dev typescript-types

demo: .venv/.plain  ## Run everything, with an example agent
	scripts/install-programs.sh demo
	$(if $(CHROMIUM),$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[browser]')
	$(BIN)/handraise demo $(if $(CHROMIUM),--take-over)

test: dev typescript-types  ## Run the tests
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

test-lowest: dev  ## Run the main job on the lowest version of each direct dependency
	scripts/test-lowest.sh

docs: .venv/.dev  ## Build the manual into dist/manual
	$(BIN)/mkdocs build

lint: typescript-types docs  ## Style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd $(TS) && npm run --silent lint

catalogue: .venv/.dev  ## Put new sentences into the Chinese catalogue
	$(BIN)/python -m scripts.catalogue

typescript: typescript-types  ## Pack the TypeScript client into dist/
	mkdir -p dist && cd $(TS) && npm pack --silent --pack-destination ../../dist

typescript-types: .venv/.dev $(TS)/node_modules/.installed
	$(BIN)/python -m scripts.openapi > $(TS)/openapi.json
	cd $(TS) && npm run --silent types

$(TS)/node_modules/.installed: $(TS)/package.json
	scripts/install-node.sh bare
	cd $(TS) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	touch $@

bench: dev  ## Measure speed, beside the closest peer
	$(BIN)/python -m benchmarks.speed

bench-pause: dev  ## Find the API's longest pause in 15 minutes of load
	$(BIN)/python -m benchmarks.speed blocked --pause-minutes 15

chaos: dev  ## Push 50,000 requests through while faults strike; SEED=2 or SERVER=valkey-9 for another run
	$(BIN)/python -m tests.chaos --seed $(or $(SEED),1) $(if $(SERVER),--server $(SERVER))

fuzz: .venv/.dev  ## Fuzz each parser for a minute
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group fuzz
	$(BIN)/python -m tests.fuzz

validate-deploy: dev  ## Check each file in deploy/ with its own tool
	deploy/validate.sh

dev: .venv/.dev .tools/bin/oidc-provider-mock .tools/browser-use/.installed .tools/aiogram/.installed
	scripts/install-programs.sh test

# In an environment of its own, since it needs an older Authlib than Handraise does.
.tools/bin/oidc-provider-mock: | $(BIN)/uv
	UV_TOOL_DIR=.tools/oidc UV_TOOL_BIN_DIR=.tools/bin $(BIN)/uv tool install --quiet --python $(BIN)/python \
		--with 'authlib>=1.6,<1.7' oidc-provider-mock

# It judges what goes to Telegram. In an environment of its own, since it would hold Pydantic back.
.tools/aiogram/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/aiogram
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/aiogram/bin/python aiogram==3.31.0
	touch $@

# So is browser-use, which pins most of what it needs. Only the client goes beside it.
.tools/browser-use/.installed: clients/python/pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python 'browser-use==0.13.14' \
		-r clients/python/pyproject.toml --extra browser
	touch $@

$(BIN)/uv:
	scripts/install-programs.sh python $(PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.plain: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[all]' --group dev
	touch $@ .venv/.plain
