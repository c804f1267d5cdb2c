# llamafactory-cli export llama_factory_merge.yaml
model_name_or_path: model
adapter_name_or_path: adapter
template: qwen3_nothink
export_dir: merged
export_device: auto  # the NPU
