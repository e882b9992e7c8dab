name: deep-learning-labs
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu
  - numpy
  - pip
  - pip:
      - -e .[lab]
