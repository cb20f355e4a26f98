# The newest versions that pyproject.toml allows. requirements.lock has the tested ones.
name: calming
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.12,<3.14
  - pip
  - pip:
      - -e .
