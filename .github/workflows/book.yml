name: Book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: book
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      # The runner has no GPU, and PyTorch's default build brings gigabytes of CUDA.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      METAPHORLIB_CACHE: ~/.cache/metaphorlib
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            constraints.txt
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - name: Keep the models
        uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface/hub
          key: models-${{ hashFiles('study.toml') }}
          restore-keys: models-
      # A saved cache cannot change, so each build starts from the last one and saves its own.
      - name: Restore the corpora and the models' outputs
        id: outputs
        uses: actions/cache/restore@v5
        with:
          path: ${{ env.METAPHORLIB_CACHE }}
          key: outputs-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: outputs-
      # A Pages site is public even if its repository is private.
      # Without the corpora, the starter edition would be published in the book's place.
      - run: make book FLAGS="--public --require-corpora --playground"
      - name: Save them, even if the build failed
        if: always()
        uses: actions/cache/save@v5
        with:
          path: ${{ env.METAPHORLIB_CACHE }}
          key: ${{ steps.outputs.outputs.cache-primary-key }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/html/_notebooks

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5

  # Colab opens only notebooks that are in a repository. These have no outputs, so they quote no corpus.
  colab:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: notebooks
      - name: Replace the colab-notebooks branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git init --quiet
          git add --all
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --quiet --message "Publish the notebooks of $GITHUB_SHA"
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" HEAD:refs/heads/colab-notebooks
