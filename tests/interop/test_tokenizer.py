"""Holds our verdicts on tokenizers against those of sentencepiece, tokenizers and tiktoken."""

import json
import random
import shutil
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
from checker import check, flipped, replaced, zeroed
from huggingface_hub import snapshot_download
from tiktoken.load import load_tiktoken_bpe
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

PUBLISHED = {
    "google-t5/t5-small": "spiece.model",
    "openai-community/gpt2": "merges.txt",
    "google-bert/bert-base-uncased": "vocab.txt",
    "FacebookAI/xlm-roberta-base": "sentencepiece.bpe.model",
}
TRAINED = {
    "bpe": (models.BPE, trainers.BpeTrainer),
    "unigram": (models.Unigram, trainers.UnigramTrainer),
    "wordpiece": (models.WordPiece, trainers.WordPieceTrainer),
    "wordlevel": (models.WordLevel, trainers.WordLevelTrainer),
}


def sentences():
    chance = random.Random(1)
    words = ["".join(chance.choices("abdeiklmnoé語", k=chance.randint(1, 7))) for _ in range(900)]
    return [" ".join(chance.choices(words, k=9)) for _ in range(900)]


def train(kind):
    model, trainer = TRAINED[kind]
    tokenizer = Tokenizer(model())
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    options = {"vocab_size": 300, "special_tokens": ["[UNK]", "<unk>"], "show_progress": False}
    tokenizer.train_from_iterator(sentences(), trainer(**options))
    return tokenizer


def loads(load):
    try:
        load()
    except KeyboardInterrupt:
        raise
    except BaseException:  # a panic in Rust is no Exception
        return False
    return True


def expect_quiet(*targets):
    report = check(*targets)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])


def damaged_copies(data, start=0, end=None):
    chance = random.Random(2)
    for _ in range(60):
        offset = chance.randrange(start, end or len(data))
        yield from (data[:offset], flipped(data, offset, chance.randrange(8)))
        yield zeroed(data, offset, 512)


@pytest.mark.parametrize("repository", PUBLISHED)
def test_published_tokenizers_raise_no_alarm_until_cut(repository, tmp_path):
    patterns = ["config.json", "tokenizer*", "vocab.*", "merges.txt", "*.model"]
    snapshot = snapshot_download(repository, allow_patterns=patterns)
    expect_quiet(snapshot)
    folder = shutil.copytree(snapshot, tmp_path / "copy")
    expect_quiet(folder)
    for path in (folder / "tokenizer.json", folder / PUBLISHED[repository]):
        path.chmod(0o644)
        data = path.read_bytes()
        with replaced(path, data[: data.rfind(b"\n", 0, len(data) // 2) + 1]):
            assert [f["file"] for f in check(folder).errors] == [str(path)]


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "unigram"},
        {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"},
        {"model_type": "char", "user_defined_symbols": ["\n", "<html>"], "unk_piece": "?"},
        {"model_type": "word", "normalization_rule_name": "nfkc_cf", "bos_id": -1},
    ],
    ids=lambda options: options["model_type"],
)
def test_sentencepiece_damage_is_found_wherever_the_loader_fails(options, tmp_path):
    path = tmp_path / "spiece.model"
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences()),
            model_writer=file,
            vocab_size=400,
            hard_vocab_limit=False,
            minloglevel=2,
            **options,
        )
    expect_quiet(path)
    whole = path.read_bytes()
    for data in damaged_copies(whole, end=min(len(whole), 6000)):
        with replaced(path, data):
            report = check(path)
            if len(data) < len(whole):
                assert report.exit == 1
            elif not loads(lambda: sentencepiece.SentencePieceProcessor(str(path))):
                assert report.errors or report.warnings


@pytest.mark.parametrize("kind", TRAINED)
def test_tokenizer_json_is_damaged_exactly_when_the_loader_fails(kind, tmp_path):
    path = tmp_path / "tokenizer.json"
    train(kind).save(str(path), pretty=False)
    expect_quiet(path)
    whole = path.read_bytes()
    with replaced(path, json.dumps(json.loads(whole), sort_keys=True, indent=1).encode()):
        expect_quiet(path)
    for data in damaged_copies(whole, start=whole.index(b'"vocab"')):
        with replaced(path, data):
            assert check(path).exit == (not loads(lambda: Tokenizer.from_file(str(path))))


@pytest.mark.parametrize("name", ["vocab.json", "merges.txt"])
def test_bpe_files_are_damaged_when_the_loader_fails(name, tmp_path):
    files = train("bpe").model.save(str(tmp_path))
    expect_quiet(tmp_path)
    for data in damaged_copies((tmp_path / name).read_bytes()):
        with replaced(tmp_path / name, data):
            report = check(tmp_path)
            if loads(lambda: models.BPE.from_file(*files)):
                assert name == "merges.txt" or report.exit == 0
            else:
                assert report.exit == 1


@pytest.mark.parametrize("kind", ["bpe", "wordpiece"])
@pytest.mark.parametrize("form", [(b"\n", b"\r\n"), (b"\n", b"\r"), (b"", b"\n", 1)], ids=repr)
def test_saved_lists_are_quiet_exactly_when_they_load_alike(
    kind: str, form: tuple[bytes, bytes] | tuple[bytes, bytes, int], tmp_path: Path
) -> None:
    model = train(kind).model
    files = model.save(str(tmp_path))
    (tmp_path / "tokenizer_config.json").write_text("{}")
    path = Path(files[-1])
    expected = model.read_file(*files)
    path.write_bytes(path.read_bytes().replace(*form))
    is_alike = loads(lambda: model.read_file(*files)) and model.read_file(*files) == expected
    report = check(tmp_path)
    assert is_alike == (not report.errors and not report.warnings)


def test_rank_files_are_damaged_when_the_loader_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    path = tmp_path / "tokenizer.model"
    shutil.copy(Path(__file__).parents[1] / "samples/tokenizer/good-ranks.tiktoken", path)

    def load():
        ranks = load_tiktoken_bpe(str(path))
        tiktoken.Encoding("test", pat_str=".", mergeable_ranks=ranks, special_tokens={})
        assert all(bytes([byte]) in ranks for byte in range(256))

    load()
    expect_quiet(path)
    for data in damaged_copies(path.read_bytes()):
        with replaced(path, data):
            assert loads(load) or check(path).exit == 1
