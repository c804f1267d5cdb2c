# llamafactory-cli chat llama_factory_chat.yaml
model_name_or_path: merged
template: qwen3_nothink
flash_attn: fa2
do_sample: false
max_new_tokens: 16
