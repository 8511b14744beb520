# Each target makes the environment that it needs, under .venv/.
PYTHON ?= python3
VENV ?= .venv
OLDEST = scikit-learn==1.6.0 numpy==1.26.0 scipy==1.11.1 joblib==1.4.0 narwhals==2.0.0 pyarrow==20.0.0
# scikit-learn 1.6 parametrises its checks in a way that pytest 10 removes.
OLDEST += 'pytest<10'
# Python 3.14 from the PATH, or else one that micromamba installs.
NEWEST_PYTHON ?= $(shell python3.14 -c 'import sys; print(sys.executable)' 2>/dev/null \
	|| echo $(VENV)/python3.14/bin/python)

.PHONY: demo test test-oldest test-newest lint doc

demo: $(VENV)/demo/ready
	@$(VENV)/demo/bin/python doc/examples/demo.py

test: $(VENV)/test/ready
	$(VENV)/test/bin/python -m pytest -q -n auto --maxprocesses 4

# Needs Python 3.11, for which the oldest versions have wheels.
test-oldest: $(VENV)/oldest/ready
	$(VENV)/oldest/bin/python -m pytest -q -n auto --maxprocesses 4

# Upgrades on every run, since a new release changes none of our files.
test-newest: $(VENV)/newest/ready
	$(VENV)/newest/bin/python -m pip install -q -U --upgrade-strategy eager pip -e '.[test-base]'
	$(VENV)/newest/bin/python .ci/newest.py
	$(VENV)/newest/bin/python -m pytest -q -n auto --maxprocesses 4

lint: $(VENV)/lint/ready
	$(VENV)/lint/bin/ruff check .
	$(VENV)/lint/bin/ruff format --check .
	$(VENV)/lint/bin/mypy

# Runs every example. The page of one that is gone would linger in doc/gallery.
doc: $(VENV)/doc/ready
	rm -rf doc/gallery
	$(VENV)/doc/bin/python -m sphinx -q -E -W --keep-going doc build/doc
	@echo "The manual is in build/doc/index.html"

$(VENV)/demo/ready: INSTALL = -e .
$(VENV)/test/ready: INSTALL = -e '.[test]'
$(VENV)/oldest/ready: INSTALL = -e '.[test]' $(OLDEST)
$(VENV)/lint/ready: INSTALL = -e '.[lint,plot]'
$(VENV)/doc/ready: INSTALL = -e '.[doc]'

$(VENV)/python3.14/bin/python:
	micromamba create -q -y -p $(abspath $(VENV)/python3.14) -c conda-forge python=3.14

$(VENV)/newest/ready: pyproject.toml | $(NEWEST_PYTHON)
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	@touch $@

$(VENV)/%/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -q --disable-pip-version-check $(INSTALL)
	@touch $@
