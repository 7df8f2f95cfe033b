"""Encoders of a few thousand random weights, with tokenizers trained on the demo data, so tests need no download."""

import string

import dialoglue

ARCHITECTURES = ["bert", "roberta", "distilbert", "mpnet", "modernbert"]
QUICK = {"epochs": 2, "min_steps": 0}
THOROUGH = {
    "epochs": 40,
    "min_steps": 0,
    "batch_size": 16,
    "learning_rate": 4e-3,
    "head_learning_rate": 6e-3,
    "layer_decay": 1.0,
    "freeze_embeddings": False,
    "frozen_layers": 0,
    "dropout": 0.0,
    "attention_dropout": 0.0,
    "validations": 1,
    "patience": 0,
    "precision": "fp32",
}
"""Enough for a random encoder to learn its training rows by heart."""


def build_tokenizer(byte_level):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    special = {
        "cls_token": "[CLS]",
        "pad_token": "[PAD]",
        "sep_token": "[SEP]",
        "unk_token": "[UNK]",
        "mask_token": "[MASK]",
    }
    texts = [row["text"] for task in ("demo-intents", "demo-slots") for row in dialoglue.export(task, "train")]
    if byte_level:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        tokenizer.train_from_iterator(
            texts, trainers.BpeTrainer(vocab_size=700, special_tokens=[*special.values()], initial_alphabet=alphabet)
        )
    else:
        normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        words = {word for text in texts for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))}
        characters = string.ascii_lowercase + string.digits + string.punctuation
        pieces = [*special.values(), *sorted(words | set(characters)), *(f"##{c}" for c in characters)]
        tokenizer = Tokenizer(models.WordPiece({piece: number for number, piece in enumerate(pieces)}))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def build_encoder(architecture, folder):
    import torch
    from transformers import AutoConfig, AutoModel

    tokenizer = build_tokenizer(byte_level=architecture in ("roberta", "xlm-roberta", "modernbert"))
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes["hidden_dim" if architecture == "distilbert" else "intermediate_size"] = 64
    sizes |= {"embedding_size": 16} if architecture in ("albert", "electra") else {}
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer), max_position_embeddings=66, **sizes, **ids)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
