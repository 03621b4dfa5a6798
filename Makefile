# Every target creates the environment that it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Every install has --no-compile: Python compiles what it imports, which is a small part of these packages.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip --quiet
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile

.PHONY: demo test peers slow lint docs pictures wheel slicer franka bench accuracy guards kernels platforms lowest

demo: $(VENV)/.product
	$(BIN)/trocar demo $(ARGS)

test: $(VENV)/.tests
	$(PYTEST) -m "not slow and not peers" $(ARGS)

# Needs the Debian packages that .ci/run lists.
peers: $(VENV)/.tests
	$(PYTEST) -m "peers and not slow" $(ARGS)

slow: $(VENV)/.tests
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual as a site. Any warning, such as for a broken link, fails it.
docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo "Open build/site/docs/index.html"

pictures: $(VENV)/.tests
	$(BIN)/python docs/make_pictures.py $(ARGS)

# Builds the wheel, installs it in a clean environment, and runs every demo there.
wheel: $(VENV)/.tests
	$(BIN)/pytest tests/install/check_install.py $(ARGS)

# Exchanges files with 3D Slicer's own libraries.
slicer: $(VENV)/.tests $(VENV)/.slicer
	SLICER_PYTHON=$(VENV)/slicer-peer/bin/python $(BIN)/pytest tests/slicer_files/check_slicer.py $(ARGS)

# Drives franky-sim through pylibfranka, in a network namespace. FRANKA_SLOWNESS=5 suits a busy computer.
franka: $(VENV)/.tests $(VENV)/.franka
	FRANKY_PYTHON=$(abspath $(VENV))/franka-peer/bin/python OMP_NUM_THREADS=1 unshare --map-root-user --net \
		sh -c 'ip link set dev lo up && $(BIN)/pytest --capture=no tests/links/check_franka.py $(ARGS)'

SPEED := startup tables laser breathing tendon tendon_inverse scan ultrasound features links openigtlink runtime \
	steps stereo learned_stereo vein cannulation commands scaling first_run
# The rest, but for a library module and two long checks.
ACCURACY := $(filter-out $(SPEED) timing guards endurance,$(basename $(notdir $(wildcard benchmarks/*.py))))

# `make bench SCRIPTS="laser steps"` runs only those. Each script runs, even if one before it has failed.
bench: SCRIPTS ?= $(SPEED)
accuracy: SCRIPTS ?= $(ACCURACY)
bench accuracy: $(VENV)/.benchmarks
	@failed=; began=$$(date +%s); for script in $(SCRIPTS); do \
		echo "== benchmarks/$$script.py"; start=$$(date +%s); \
		$(BIN)/python benchmarks/$$script.py || failed="$$failed $$script"; \
		echo "== $$script took $$(($$(date +%s) - start)) s"; done; \
	echo "== All took $$(($$(date +%s) - began)) s"; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

# Removes each safety guard in turn, and expects a test to fail.
guards: $(VENV)/.tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/guards.py $(ARGS)

# Lists the kernels that each demo compiles at its first start.
kernels: $(VENV)/.product
	$(BIN)/python tests/install/list_kernels.py

# Checks that every required package has a wheel for each supported system and Python.
platforms: $(VENV)/.uv
	$(BIN)/pytest tests/install/check_platforms.py $(ARGS)

# Installs the oldest versions that pyproject.toml allows, and runs every demo and a cross-section of the tests.
lowest: $(VENV)/.uv
	$(BIN)/pytest tests/install/check_lowest.py $(ARGS)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --no-compile "pip>=25.1"
	$(PIP) install --no-compile --editable .
	touch $@

# The ROS 2 node that the tests talk to restarts every Python that sees it, so it gets its own environment.
$(VENV)/.tests: $(VENV)/.product
	$(PIP) install --no-compile --editable ".[cluster,dicom,ros,train]" --group test
	$(BIN)/python -m venv --without-pip $(VENV)/ros-peer
	$(PIP) --python $(VENV)/ros-peer install --no-compile --group ros-peer
	touch $@

$(VENV)/.docs: $(VENV)/.product
	$(PIP) install --no-compile --group docs
	touch $@

# 800 MB, so it too has an environment of its own.
$(VENV)/.slicer: $(VENV)/.product
	$(BIN)/python -m venv --without-pip $(VENV)/slicer-peer
	$(PIP) --python $(VENV)/slicer-peer install --no-compile "slicer-core>=5.13"
	touch $@

# The simulator is 600 MB.
$(VENV)/.franka: $(VENV)/.product
	$(PIP) install --no-compile --editable ".[franka]"
	$(BIN)/python -m venv --without-pip $(VENV)/franka-peer
	$(PIP) --python $(VENV)/franka-peer install --no-compile "franky-sim>=1.0.4"
	touch $@

# pip resolves only for its own system, and only to the newest versions.
$(VENV)/.uv: $(VENV)/.tests
	$(PIP) install uv
	touch $@

$(VENV)/.benchmarks: $(VENV)/.tests
	$(PIP) install --no-compile --group bench
	touch $@
