"""A tiny sentence-transformers model that knows the topics of `support.topical`."""

import json
from pathlib import Path

import pytest
import torch

from tests.support import TOPICS

OTHER_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "river", "bank", "##s", ".", "猫"]


def build_teacher(folder, more_words=()):
    transformers = pytest.importorskip("transformers")
    folder, words = Path(folder), OTHER_TOKENS + [*more_words] + sum(TOPICS, [])
    (folder / "pooling").mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(words), encoding="utf-8")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 24}
    config = transformers.BertConfig(
        vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    model = transformers.BertModel(config)
    centres = torch.randn(len(TOPICS), 32).repeat_interleave(len(TOPICS[0]), 0)
    model.get_input_embeddings().weight.data[-len(centres) :] += 0.04 * centres
    model.save_pretrained(folder)
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in [("", "Transformer"), ("pooling", "Pooling")]
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "pooling/config.json").write_text(json.dumps({"pooling_mode": "mean"}))
    return str(folder)
