"""Models that nothing was tuned on: a transformer with dynamic shapes, and one over 100 MB.

They come from Hugging Face, so this needs huggingface_hub.
"""

import numpy as np

import edgetensor as et
from peers.models import START_UP_COLUMNS, start_up_row
from peers.scripts import own_engine
from peers.table import check_same, heading, ratio, row, timed

MODELS = {
    "all-MiniLM-L6-v2, 90 MB": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "all-MiniLM-L6-v2, int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper en_GB-cori-high, 114 MB": ("rhasspy/piper-voices", "en/en_GB/cori/high/en_GB-cori-high.onnx"),
}


def inputs_for(model, tokens):
    ids = np.random.default_rng(0).integers(10, 100, (1, tokens))
    if "scales" in model.inputs:  # speech, with its random variation turned off
        return {"input": ids, "input_lengths": np.array([tokens]), "scales": np.float32([0, 1, 0])}
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def large_models(threads):
    from huggingface_hub import hf_hub_download

    paths = {name: hf_hub_download(*source) for name, source in MODELS.items()}
    heading(
        f"Large and dynamic models, {threads} thread(s)", "model", "tokens", "script, us", "ours, us", "ratio"
    )
    for name, path in paths.items():
        with et.load(path, threads=threads) as model:
            script = own_engine(path, threads, model)
            for tokens in (8, 32) if "piper" in name else (8, 256):
                _row(name, script, model, tokens)
    heading("Their start-up", *START_UP_COLUMNS)
    for name, path in paths.items():
        with et.load(path) as model:
            start_up_row(name, path, inputs_for(model, 8))


def _row(name, script, model, tokens):
    inputs = inputs_for(model, tokens)
    in_order = [inputs[key] for key in model.inputs.keys()]  # noqa: SIM118
    check_same(name, script.real(in_order), model.run(inputs))
    times = timed(lambda: script.real(in_order), lambda: model.run(inputs)[0].numpy(), rounds=5)
    row(name, tokens, *times, ratio(*times))
