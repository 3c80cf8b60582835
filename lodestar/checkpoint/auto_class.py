"""Which tokenizer class the AutoTokenizer of transformers 5.27.1 picks for a checkpoint.

A class is called here by its name less "Tokenizer" and "Fast".
"""

from lodestar.checkpoint.side_files import MODEL_CONFIG, Setting, SideFiles

GENERIC = "PreTrained"

# These take the generic class, whichever class their configs name.
_GENERIC_TYPES = """
    EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe
    flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2
    gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat
    hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25 kimi_linear kosmos-2
    llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7 minimax_m2
    ministral ministral3 mistral mistral3 mistral_large4 mixtral modernbert modernbert-decoder
    molmo molmo2 nemo_speechlm nemotron nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua
    openvla paddleocr_vl pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts
    smolvlm stablelm step3_vl umt5 vipllava voxtral voxtral_realtime xlm-roberta-xl
"""
# These take their own class, whichever class their configs name.
OVERRULING = {
    **dict.fromkeys(_GENERIC_TYPES.split(), GENERIC),
    "hyperclovax_vision_v2": "GPT2",
    "qwen2": "Qwen2",
    "qwen3_5": "Qwen3_5",
    "qwen3_5_moe": "Qwen3_5",
    "qwen3_5_moe_text": "Qwen3_5",
    "qwen4_exp": "Qwen3_5",
    "siglip2": "Siglip2",
}
# These take their class if their configs name none. Types of other classes are left out.
_TYPES = {
    "Albert": "albert yoso",
    "Bert": (
        "align bark bert blip bros chinese_clip convbert distilbert dpr electra ernie flava git "
        "grounding-dino layoutlm lxmert megatron-bert mm-grounding-dino mobilebert nezha "
        "nomic_bert qdqbert realm retribert squeezebert tvp vilt visual_bert"
    ),
    "CLIP": (
        "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip"
    ),
    "Camembert": "camembert",
    "CodeLlama": "code_llama",
    "Deberta": "deberta",
    "DebertaV2": "deberta-v2",
    "GPT2": (
        "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj instructblip instructblipvideo jais2 opt phi "
        "starcoder2"
    ),
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "Gemma": (
        "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma "
        "shieldgemma2 t5gemma zaya"
    ),
    "Llama": "idefics idefics2",
    "MBart": "mbart",
    "MBart50": "mbart50",
    "MPNet": "mpnet",
    "Nllb": "nllb nllb-moe",
    "OpenAIGPT": "openai-gpt",
    "Pegasus": "pegasus",
    "Qwen2": (
        "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl "
        "lighton_ocr llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2_5_omni "
        "qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next "
        "qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice"
    ),
    "Qwen3_5": "qwen3_5_text qwen4 qwen4_moe qwen4_moe_text qwen4_text",
    "Roberta": (
        "bart bridgetower clap data2vec-text florence2 ibert led lilt longformer mega mra mvp "
        "roberta roberta-prelayernorm"
    ),
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "Whisper": "whisper",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
    "XLNet": "xlnet",
    GENERIC: "llama",
}
BY_MODEL_TYPE = {kind: name for name, kinds in _TYPES.items() for kind in kinds.split()}

_OTHER_NAMES = {
    "Bert": (
        "ConvBert DistilBert DPRContextEncoder DPRQuestionEncoder Electra LayoutLM Lxmert "
        "MobileBert SqueezeBert"
    ),
    "Llama": "Phi3",
    "Roberta": "Bart LED Longformer Mvp",
    GENERIC: "Bloom TokenizersBackend",
}
ALIASES = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}


def auto_class(side_files: SideFiles) -> Setting:
    """The class, and the setting that decides it.

    It is None if the configs name no class and no type of model. A type whose class is not known
    stands for itself.
    """
    named = side_files.tokenizer_class()
    kind = side_files.setting("model_type", str, MODEL_CONFIG)
    if kind.value in OVERRULING:
        return Setting(OVERRULING[kind.value], kind.where)
    if named.value:
        name = named.value.removesuffix("Tokenizer")
        return Setting(ALIASES.get(name, name), named.where)
    return Setting(BY_MODEL_TYPE.get(kind.value, kind.value or None), kind.where)
