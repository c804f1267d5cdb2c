name: npu
on: [push, pull_request]
permissions: {contents: read, security-events: write}
env:
  PYACL_SOURCE: git+https://github.com/OWNER/pyacl@COMMIT

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}

      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: ~/pyacl-wheel
          key: pyacl-ubuntu-24.04-${{ runner.arch }}-${{ env.PYACL_SOURCE }}
      - name: Build pyacl
        if: steps.cache.outputs.cache-hit != 'true'
        run: pip wheel --verbose --no-deps --wheel-dir ~/pyacl-wheel "$PYACL_SOURCE"
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/pyacl-wheel
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - name: Install
        run: |
          pip install ~/pyacl-wheel/*.whl
          pip install torch==2.13.0 torch-npu==2.13.0 pytest
      - name: Test
        run: pyacl run --check --sarif tests.sarif python -m pytest
      - name: Train on two ranks
        run: pyacl run --check --sarif ranks.sarif --devices 2 torchrun --nproc-per-node 2 train.py

      - if: ${{ !cancelled() && hashFiles('tests.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with: {sarif_file: tests.sarif, category: pyacl-tests}
      - if: ${{ !cancelled() && hashFiles('ranks.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with: {sarif_file: ranks.sarif, category: pyacl-ranks}
