# A conda package with both programs and the Python module. `scripts/test-packages conda` builds it.
package:
  name: camelot-ca
  version: 0.1.0

source:
  path: ..

build:
  script:
    env:
      CAMELOT_FEATURES: mpi
    content:
      - export LIBCLANG_PATH=$BUILD_PREFIX/lib MPI_PKG_CONFIG=$PREFIX/lib/pkgconfig/ompi.pc
      - export BINDGEN_EXTRA_CLANG_ARGS="--sysroot=$CONDA_BUILD_SYSROOT"
      - $PYTHON -m pip install --no-build-isolation --no-deps .
      - cargo install --locked --no-track --root "$PREFIX" --target-dir target --path gui

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("rust") }}
    - ${{ stdlib("c") }}
    # For the bindings to MPI.
    - clang 22.*
    - libclang 22.*
    - pkg-config
  host:
    - maturin >=1.9.4,<2
    - openmpi 5.*
    - pip
    - python
  run:
    - python
    - netcdf4
    - numpy >=1.26
    - pandas >=2
    - tqdm >=4.60
    - xarray >=2023
    # Kernels are compiled for each model.
    - rust >=1.89
    - libgdal-core
    - libgdal-netcdf

tests:
  - python:
      imports: [camelot_ca]
      pip_check: false
  - script:
      - camelot --version
      - camelot-gui --version

about:
  summary: Cellular automata for floods, landslides, lava and fire, with the same bits everywhere
  license: MIT OR Apache-2.0
  license_file: [LICENSE-MIT, LICENSE-APACHE]
