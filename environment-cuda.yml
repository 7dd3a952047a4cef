# With a CUDA build of DGL, for the baselines, the dgl backend and sampling on a GPU.
# conda env create -f environment-cuda.yml && conda activate disen-dgl-cuda
name: disen-dgl-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - dgl=2.3.0=cuda*
  - pytorch=2.3.1=cuda*
  - torchdata=0.7.1 # later releases lack the datapipes that DGL imports
  - pip
  - pip:
      - triton>=3.6 # the kernel needs a newer one than this torch asks for
      - --editable .
