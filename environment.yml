name: clinical-mining-toolkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - altair>=6.0
  - anywidget>=0.9.18
  - chardet>=7.4.3
  - ipywidgets>=8.1.5
  - joblib>=1.4
  - jupyterlab>=4.4
  - numba>=0.62
  - numpy>=2.1
  - pandas>=3.0
  - pillow>=10.4
  - platformdirs>=4.2
  - pooch>=1.8
  - psutil>=7.0
  - pyarrow>=18
  - scikit-learn>=1.7
  - scipy>=1.15
  - statsmodels>=0.14.6
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - vl-convert-python>=1.9
  - xlsxwriter>=3.2
  - scikit-image>=0.25
  - nbval>=0.11
  - pip
  - pip:
      # From PyPI, since conda-forge can lag behind these two versions.
      - python-calamine>=0.12
      - pyreadstat>=1.3.9
      - --editable .
