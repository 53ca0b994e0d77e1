# A GitHub Actions workflow; copy it to .github/workflows/. Set the repository variable EMX_REQUIREMENT to what pip
# should install: the git+ URL of emx at a fixed commit, or the path of its wheel.
name: Model

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  MODEL: models/keyword.onnx
  EMX_REQUIREMENT: ${{ vars.EMX_REQUIREMENT }}

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install -y gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm cmake ninja-build
          python -m pip install "${EMX_REQUIREMENT:?is not set}"
          emx cmsis install

      - name: Verify
        run: emx verify "$MODEL" --target cortex-m4 --max-ram 32K --junit results/verify.xml

      # Commit this step's results/profile.json as the baseline, and add --baseline to fail on a regression.
      - name: Profile
        run: emx profile "$MODEL" --target cortex-m4 --max-ram 32K --json results/profile.json --html results/report.html

      - name: Publish the JUnit results
        if: ${{ !cancelled() }}
        uses: test-summary/action@v2
        with:
          paths: results/verify.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: model-results
          path: results/
