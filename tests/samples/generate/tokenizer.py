"""Writes tests/samples/tokenizer with sentencepiece and tokenizers."""

import base64
import contextlib
import io
import random
import shutil
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

SAMPLES = Path(__file__).parents[1] / "tokenizer"


def sentences() -> list[str]:
    chance = random.Random(1)
    syllables = [start + end for start in "bdklmnrst" for end in ["a", "e", "o", "é"]]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 3))) for _ in range(200)]
    return [" ".join(chance.choices(words, k=8)) for _ in range(300)]


def write_sentencepiece(name: str, **options: Any) -> None:
    """The model records the name of its rule file, so that is a relative one."""
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("rules.tsv").write_text("41\t61\n42\t62\nC9\tE9\n")
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences()), model_writer=model, minloglevel=2, **options
        )
    (SAMPLES / name).write_bytes(model.getvalue())


def write_trained(name: str, model: models.Model, trainer: trainers.Trainer) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(sentences(), trainer)
    folder = SAMPLES / name
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    if not isinstance(model, models.Unigram):
        tokenizer.model.save(str(folder))
    return tokenizer


def write_ranks(tokenizer: Tokenizer) -> None:
    """In the layout of tiktoken's dump_tiktoken_bpe, which needs a cloud client to run."""
    words = sorted(word.encode() for word in tokenizer.get_vocab() if len(word) > 1)
    tokens = [bytes([byte]) for byte in range(256)] + words
    lines = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    (SAMPLES / "good-ranks.tiktoken").write_bytes(b"".join(lines))


def main() -> None:
    shutil.rmtree(SAMPLES, ignore_errors=True)
    SAMPLES.mkdir()
    plain = {"normalization_rule_name": "identity"}
    write_sentencepiece("good-unigram.model", vocab_size=60, normalization_rule_tsv="rules.tsv")
    write_sentencepiece(
        "good-bpe.model", vocab_size=300, model_type="bpe", byte_fallback=True, **plain
    )
    common: dict[str, Any] = {"vocab_size": 80, "special_tokens": ["[UNK]"], "show_progress": False}
    bpe = write_trained("good-bpe", models.BPE(unk_token="[UNK]"), trainers.BpeTrainer(**common))
    write_trained(
        "good-prefixed-bpe",
        models.BPE(unk_token="[UNK]"),
        trainers.BpeTrainer(continuing_subword_prefix="##", **common),
    )
    write_trained("good-wordpiece", models.WordPiece(), trainers.WordPieceTrainer(**common))
    write_trained(
        "good-unigram", models.Unigram(), trainers.UnigramTrainer(unk_token="[UNK]", **common)
    )
    write_ranks(bpe)


if __name__ == "__main__":
    main()
