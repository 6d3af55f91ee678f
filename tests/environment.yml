# Linters, and the outside implementations that the tests compare oculax with.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.10.0=cpu_mkl*
  - torchvision
  - timm
  - captum
  - safetensors
  - grpcio
  - grpcio-tools
  - grpcurl
  - pillow
  - scikit-image=0.26
  - scikit-learn
  - imbalanced-learn
  - statsmodels
  - pandas
  - openpyxl
  - psutil
  - pytest
  - clang-tools=22.1.0
  - clang-22=22.1.0  # For the compiler headers that clang-tidy needs.
  - mypy
  - ruff=0.16
  - pip
