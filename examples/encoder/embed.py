"""Embeds sentences in one batch. Try: python embed.py "A cat sleeps." "A kitten naps." "Prices rose." """

import os
from pathlib import Path

import click
from bert import Bert
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import gpurt

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def folder_of(model: str) -> Path:
    files = ["config.json", "tokenizer.json", "model*.safetensors*"]
    return Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=files))


def tokenized(folder: Path, sentences: tuple[str, ...], most: int) -> list[list[int]]:
    try:
        tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8-sig"))
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"can't read {folder / 'tokenizer.json'}: {error}") from None
    tokenizer.no_padding()
    tokenizer.enable_truncation(most)
    texts = [os.fsencode(each).decode(errors="replace") for each in sentences]  # The shell passes any bytes.
    return [each.ids for each in tokenizer.encode_batch(texts)]


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("sentences", nargs=-1, required=True, metavar="SENTENCE...")
@click.option("--model", default=DEFAULT_MODEL, help="A folder, or a name on the Hugging Face hub.")
@click.option("--runtime", metavar="SPEC", help="Such as cuda or opencl:cpu. By default, the best there is.")
@click.option("--dtype", type=click.Choice(["float32", "bfloat16"]), default="float32")
@click.option("--save", metavar="FILE", help="Write the embeddings to a file, such as out.npy.")
def main(sentences: tuple[str, ...], model: str, runtime: str | None, dtype: str, save: str | None) -> None:
    """Prints each SENTENCE after its cosine similarity to the first."""
    try:
        folder = folder_of(model)
        with gpurt.open(runtime) as rt:
            bert = Bert(rt, folder, dtype)
            embeddings = bert.embed(tokenized(folder, sentences, bert.positions))
        if save:
            gpurt.save(save, embeddings)
    except (gpurt.Error, OSError, ValueError, KeyError) as error:
        click.echo(f"error: {f'the model lacks {error}' if isinstance(error, KeyError) else error}", err=True)
        raise SystemExit(2) from None
    for sentence, similarity in zip(sentences, embeddings @ embeddings[0], strict=True):
        click.echo(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
