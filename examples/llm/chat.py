"""From a user's message to tokens, and from tokens to text."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import jinja2.sandbox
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
        file = folder / "chat_template.jinja"
        self._template = (
            file.read_text("utf-8", "replace") if file.is_file() else settings.get("chat_template")
        )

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
        before, _, after = self._turn(_PLACEHOLDER).partition(_PLACEHOLDER)
        return self._tokens(before) + as_text + self._tokens(after)

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """The text, as soon as its characters are whole: one may take several tokens."""
        decoder = DecodeStream(list(after), skip_special_tokens=True)
        return filter(None, (decoder.step(self._tokenizer, token) for token in tokens))

    def _tokens(self, text: str, *, marks: bool = True) -> list[int]:
        self._tokenizer.encode_special_tokens = not marks
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _turn(self, message: str) -> str:
        # A template is a stranger's program.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            return sandbox.from_string(self._template).render(
                self._marks,
                messages=[{"role": "user", "content": message}],
                add_generation_prompt=True,
                raise_exception=_refuse,
                strftime_now=time.strftime,
            )
        except Exception as error:
            raise ModelError(f"the chat template failed: {error}; --raw does without it") from None


def _refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)
