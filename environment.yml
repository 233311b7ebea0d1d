# From a checkout: conda env create -f environment.yml
name: c2i
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      # The same pinned versions as the Makefile installs.
      - --requirement requirements.txt
      - --editable .
