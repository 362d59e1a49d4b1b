"""The files with which a reader's browser scores sentences. They are made in a book's _build folder."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from metaphorlib.errors import MetaphorlibError
from metaphorlib.paths import PACKAGE

MODEL = "distilbert/distilgpt2"
# A character can take four tokens, and the model reads 1,024.
MOST_CHARACTERS = 200

_HERE = Path(__file__).parent
# A server may not know that .mjs is JavaScript.
_FROM_NPM = {
    "ort.js": "onnxruntime-web/dist/ort.wasm.bundle.min.mjs",
    "ort.wasm": "onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
    "tokenizers.js": "@huggingface/tokenizers/dist/tokenizers.min.mjs",
    "Apache-2.0.txt": "@huggingface/tokenizers/LICENSE",
}
_KEPT_BY_THE_BROWSER = ("model.onnx", "tokenizer.json", "ort.wasm")


def manifest_of(root: Path) -> Path:
    """Name the file that tells the page what to load. While it exists, the site has the playground."""
    return root / "_build" / "playground" / "manifest.json"


def remove_playground(root: Path) -> None:
    """Leave the playground out of this book's site from now on."""
    if (folder := manifest_of(root).parent).exists():
        shutil.rmtree(folder)


def keep_playground(root: Path) -> None:
    """Bring the book's playground up to date, if it has one. An old one would not fit the page's script."""
    if manifest_of(root).is_file():
        try:
            make_playground(root)
        except MetaphorlibError as error:
            raise MetaphorlibError(
                f"This book's playground must be made again. {error}\nTo take it out: build --no-playground"
            ) from None


def make_playground(root: Path) -> None:
    """Fetch the scripts and export the model, unless that is done. A failure leaves the last files whole."""
    from metaphorlib.corpora.cells import GARBLED
    from metaphorlib.corpora.formats import INVISIBLE
    from metaphorlib.corpora.reading import PLAIN_QUOTES, STRAY_SPACE
    from metaphorlib.models.cache import key_of
    from metaphorlib.models.checkpoint import find_checkpoint
    from metaphorlib.models.words import UNSPACED

    checkpoint, manifest = find_checkpoint(MODEL, None), manifest_of(root)
    spaces = {code: " " for code in range(0x10000) if chr(code).isspace()}
    folding = PLAIN_QUOTES | INVISIBLE | spaces
    rules = {
        "folded": {chr(code): chr(code).translate(folding) for code in folding},
        "garbled": GARBLED.pattern,
        "straySpace": STRAY_SPACE.pattern,
        "unspaced": UNSPACED.pattern,
        "mostCharacters": MOST_CHARACTERS,
    }
    sources = [*sorted(_HERE.glob("*.js*")), Path(__file__)]
    sources += [PACKAGE / "models" / name for name in ("onnx_export.py", "words.py")]
    # The folder's name changes with its files, so a browser never takes older ones for them.
    version = key_of(checkpoint.revision, rules, [file.read_text("utf-8") for file in sources])[:12]
    if manifest.is_file() and manifest.with_name(version).is_dir():
        return
    npm = _check_tools()
    from metaphorlib.models.onnx_export import export_onnx

    print("Making the playground...", file=sys.stderr)
    manifest.parents[1].mkdir(exist_ok=True)
    # The next build clears away what a killed one left under this prefix.
    with TemporaryDirectory(prefix=".site-", dir=manifest.parents[1]) as aside:
        (files := Path(aside, "playground", version)).mkdir(parents=True)
        _fetch_scripts(npm, Path(aside), files)
        export_onnx(checkpoint, files)
        sizes = {name: (files / name).stat().st_size for name in _KEPT_BY_THE_BROWSER}
        described = rules | {"model": Path(MODEL).name, "version": version, "sizes": sizes}
        files.with_name(manifest.name).write_text(json.dumps(described), encoding="utf-8")
        remove_playground(root)
        files.parent.rename(manifest.parent)


def _check_tools() -> str:
    if not (npm := shutil.which("npm")):
        raise MetaphorlibError("--playground needs npm, which comes with Node.js. Install that first.")
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise MetaphorlibError("--playground needs two more packages: pip install onnx onnxscript")
    return npm


def _fetch_scripts(npm: str, scratch: Path, files: Path) -> None:
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(_HERE / name, scratch / name)
    done = subprocess.run(
        [npm, "ci", "--ignore-scripts"], cwd=scratch, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise MetaphorlibError(f"npm could not fetch the playground's scripts:\n{done.stderr.strip()}")
    for name, source in _FROM_NPM.items():
        shutil.copyfile(scratch / "node_modules" / source, files / name)
    shutil.copyfile(_HERE / "worker.js", files / "worker.js")
