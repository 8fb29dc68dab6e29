"""From a user's message to tokens, and from tokens to text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import template
from checkpoint import ModelError, read_json
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

_PLACEHOLDER = "\0message\0"


class Chat:
    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # The library raises nothing narrower.
            raise ModelError(f"can't read {folder / 'tokenizer.json'}: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

        settings = read_json(folder / "tokenizer_config.json", {})
        self._marks = {
            name: value.get("content") if isinstance(value, dict) else value
            for name, value in settings.items()
            if name.endswith("_token")
        }
        self._template = _template_of(folder, settings)

        # The tokens that end an answer. Any of three files may name some.
        self.stops = {self._tokenizer.token_to_id(str(self._marks.get("eos_token")))} - {None}
        for name in ("config.json", "generation_config.json"):
            ids = read_json(folder / name, {}).get("eos_token_id")
            self.stops |= {id for id in (ids if isinstance(ids, list) else [ids]) if isinstance(id, int)}

    def encode(self, message: str, *, raw: bool = False) -> list[int]:
        """A user's turn and the start of the answer. If `raw`, or with no template, a text to continue."""
        if any("\ud800" <= character <= "\udfff" for character in message):
            raise ModelError("the prompt has bytes that are no text in this terminal's encoding")
        if raw or not self._template:
            return self._tokenizer.encode(message).ids
        as_text = self._tokens(message, marks=False)
        if as_text == self._tokens(message):
            return self._tokens(self._turn(message))
        # The message spells one of the template's marks, such as <|im_end|>, and must not act as one.
        first, *rest = self._turn(_PLACEHOLDER).split(_PLACEHOLDER)
        return self._tokens(first) + [token for part in rest for token in as_text + self._tokens(part)]

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """The text, as soon as its characters are whole: one may take several tokens."""
        decoder = DecodeStream(list(after), skip_special_tokens=True)
        return filter(None, (decoder.step(self._tokenizer, token) for token in tokens))

    def _tokens(self, text: str, *, marks: bool = True) -> list[int]:
        self._tokenizer.encode_special_tokens = not marks
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _turn(self, message: str) -> str:
        try:
            return template.render(self._template, message, self._marks)
        except ValueError as error:
            raise ModelError(f"the chat template failed: {error}; --raw does without it") from None


def _template_of(folder: Path, settings: dict[str, Any]) -> Any:
    file = folder / "chat_template.jinja"
    try:
        return file.read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        stored = settings.get("chat_template")
    except OSError as error:
        raise ModelError(f"can't read {file}: {error.strerror}") from None
    # A model with several, such as one for tools, lists them by name.
    for each in stored if isinstance(stored, list) else ():
        if isinstance(each, dict) and each.get("name") == "default":
            return each.get("template")
    return stored
