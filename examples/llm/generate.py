"""Generates text from a Llama model. Try: python generate.py "Why is the sky blue?" --weights q8_0"""

import sys
import time
from collections.abc import Iterator
from itertools import islice

import click
from checkpoint import DEFAULT_MODEL, Checkpoint, ModelError
from llama import FORMATS, Llama

import gpurt

try:
    from chat import Chat
except ModuleNotFoundError as missing:
    raise SystemExit(f"this example needs {missing.name}: pip install 'gpurt[llm]'") from None


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("prompt")
@click.option("--model", default=DEFAULT_MODEL, help="A folder, or a name on the Hugging Face hub.")
@click.option("--runtime", metavar="SPEC", help="Such as cuda or opencl:cpu. By default, the best there is.")
@click.option("--weights", type=click.Choice(FORMATS), default="float16", help="Their format on the device.")
@click.option("--tokens", type=click.IntRange(1), default=256, help="The most to generate.")
@click.option("--raw", is_flag=True, help="Continue PROMPT, without the chat template.")
def main(prompt: str, model: str, runtime: str | None, weights: str, tokens: int, raw: bool) -> None:
    """Answers PROMPT on standard output, and reports the speed on standard error."""
    sys.stdout.reconfigure(errors="replace")  # A model may write what the terminal's encoding lacks.
    try:
        checkpoint = Checkpoint(model)
        chat, context = Chat(checkpoint.folder), checkpoint.config.context
        ids = chat.encode(prompt, raw=raw)
        if not 0 < len(ids) <= context:
            raise ModelError(f"the prompt has {len(ids):,} tokens; this model takes from 1 to {context:,}")
        with gpurt.open(runtime) as rt:
            click.echo(f"{model} in {weights} on {rt.device.name} ({rt.device.spec})", err=True)
            llama = Llama(rt, checkpoint, weights, capacity=min(len(ids) + tokens, context))
            answer(llama, chat, ids, tokens)
    except BrokenPipeError:
        raise  # The reader has had enough, and click ends quietly.
    except (ModelError, gpurt.Error, OSError) as error:
        click.echo(f"error: {error}", err=True)
        raise SystemExit(2) from None


def answer(llama: Llama, chat: Chat, prompt: list[int], most: int) -> None:
    start, times = time.perf_counter(), []

    def until_the_end() -> Iterator[int]:
        for token in islice(llama.generate(prompt), most):
            times.append(time.perf_counter())
            if token in chat.stops:
                return
            yield token

    for text in chat.stream(until_the_end(), after=prompt):
        click.echo(text, nl=False)
    click.echo()
    report = f"{len(prompt)} tokens of prompt in {times[0] - start:.2f} s, with any compiling"
    if len(times) > 1:
        report += (
            f"; {len(times)} generated at {(len(times) - 1) / (times[-1] - times[0]):.1f} tokens a second"
        )
    click.echo(report, err=True)


if __name__ == "__main__":
    main()
