# conda brings Python, and pip all the rest, so that pyproject.toml is the one list of requirements.
name: effdepth
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -e .[cluster,jupyter]
