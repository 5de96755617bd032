# The tested Python where it is installed. A Raspberry Pi has an older one.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
DATA ?= ../shared/data
BIN = .venv/bin

# pip compiles nothing here, so that only what is imported is compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint model

demo: .venv/base
	$(BIN)/edgesv demo

# Each process has a core, so further BLAS threads would only spin.
test: export OMP_NUM_THREADS = 1
test: .venv/mic .venv/agents/ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
	.venv/agents/bin/pytest tests/agents/*.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# CAMPPLUS is "campplus", or the path of that network, for which the bundle gets a calibration too.
CAMPPLUS ?= campplus
VOICES = $(DATA)/speech/train $(DATA)/speech/studio
SOUNDS = --noise $(DATA)/noise/train --rooms $(DATA)/rooms/train
HELD_OUT = --speakers build/trained/held-out.txt
# glibc would otherwise hand every large tensor back to the kernel, and fault it in again at the next step.
model: export MALLOC_MMAP_THRESHOLD_ = 4000000000
model: export MALLOC_TRIM_THRESHOLD_ = 4000000000
model: .venv/network
	$(BIN)/edgesv train default $(VOICES) $(SOUNDS) --out build/trained
	$(BIN)/edgesv export build/trained --out build/bundle
	$(BIN)/edgesv calibrate $(VOICES) $(HELD_OUT) $(SOUNDS) --model build/bundle --confirm $(CAMPPLUS) --out build/confirmed
	$(BIN)/edgesv calibrate $(DATA)/speech/commands $(DATA)/speech/studio $(HELD_OUT) $(SOUNDS) --phrases \
		--model build/confirmed --confirm $(CAMPPLUS) --out models/edgesv_models/default

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# The tests run on the versions that the image and the app install. uv unpacks torch in half of pip's time.
PINS = firmware_host/addon/constraints.txt
.venv/dev: pyproject.toml $(PINS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python .venv --constraint $(PINS) --editable '.[dev]'
	touch $@

.venv/mic: .venv/dev
	$(BIN)/pip install --quiet --editable '.[mic]' >/dev/null 2>&1 \
		|| echo "PyAudio needs portaudio19-dev to build, so the microphone tests will skip."
	touch $@

.venv/agents/ready: pyproject.toml
	$(PYTHON) -m venv .venv/agents
	.venv/agents/bin/pip install --quiet --no-compile --editable '.[pipecat]' livekit-agents pytest
	touch $@

.venv/network: .venv/base
	$(BIN)/pip install --quiet --editable '.[network,confirm]'
	touch $@
