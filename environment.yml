# conda env create -f environment.yml && conda activate disen-dgl
# It is for the CPU alone: docs/gpu.md has the install for a GPU.
name: disen-dgl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - dgl=2.3.0=py*
  - pytorch=2.3.1=cpu*
  - torchdata=0.7.1 # later releases lack the datapipes that DGL imports
  - numba
  - numpy
  - scipy
  - networkx
  - scikit-learn>=1.7
  - pooch
  - typer
  - rich
  - pandas
  - pyarrow
  - python-calamine
  - safetensors
  - matplotlib-base
  - jinja2
  - threadpoolctl
  - filelock
  - optuna
  - psutil
  - tqdm
  - pip
  - pip:
      - --editable . # conda has met its requirements, but for ogb
