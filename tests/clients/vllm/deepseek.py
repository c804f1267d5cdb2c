"""Small random DeepSeek models, with latent attention of the real sizes."""

import torch

from clients.vllm import models

_EXPERTS = 8
_SHARED = {
    "num_key_value_heads": 4,
    "head_dim": 64,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
    "qk_nope_head_dim": 128,
    "v_head_dim": 128,
    "num_hidden_layers": 3,
    "first_k_dense_replace": 1,
    "moe_intermediate_size": 128,
    "n_routed_experts": _EXPERTS,
    "num_experts_per_tok": 2,
    "topk_group": 1,
}
_VERSIONS = {
    "deepseek_v2": {
        "q_lora_rank": None,
        "n_shared_experts": 2,
        "n_group": 1,
        "routed_scaling_factor": 2.5,
    },
    "deepseek_v3": {
        "q_lora_rank": 128,
        "n_group": 2,
        "topk_method": "noaux_tc",
        "scoring_func": "sigmoid",
    },
}
_YARN = {
    "rope_type": "yarn",
    "rope_theta": 10000.0,
    "factor": 4.0,
    "original_max_position_embeddings": 128,
    "beta_fast": 32.0,
    "beta_slow": 1.0,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
}


@torch.no_grad()
def save(folder, kind):
    """Rounding must not change which experts a token gets. So the routers read only the first
    channels, which no layer writes, and where each token's embedding favours two of one group."""
    # Only for V3 does transformers scale the scores by YaRN's factor, as vLLM does.
    rope = {"rope_parameters": dict(_YARN)} if kind == "deepseek_v3" else {}
    model = models.reference(models.save(folder, kind, **_SHARED | _VERSIONS[kind] | rope))
    group = torch.randint(2, (models.VOCABULARY, 1)) * 4
    favoured = torch.rand(models.VOCABULARY, 4).argsort()[:, :2] + group
    votes = torch.full((models.VOCABULARY, _EXPERTS), -0.2)
    votes.scatter_(1, favoured, torch.rand(favoured.shape) / 5)
    model.model.embed_tokens.weight[:, :_EXPERTS] = votes
    for name, weight in model.state_dict().items():
        if "o_proj" in name or "down_proj" in name:
            weight[..., :_EXPERTS, :] *= 1e-3
            weight.mul_(0.5 if "o_proj" in name else 2)  # lest attention drown the experts
        elif name.endswith("gate.weight"):
            weight.copy_(16 * torch.eye(*weight.shape))
        elif name.endswith("correction_bias"):
            weight.uniform_(0, 0.05)
    model.bfloat16().save_pretrained(folder)
    return folder
