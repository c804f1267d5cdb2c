"""Cures for faults that vllm-ascend's Python has on a chip too. docs/vllm.md lists them."""

import importlib
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from pyacl_torch_npu import notices, wants_cures


def _say(fault: str) -> None:
    notices.say_once(notices.difference(fault, "seen with vllm-ascend 0.23.0"))


def _cure(patch: Callable[[], None]) -> Callable[[], None]:
    return patch if wants_cures() else lambda: None


@_cure
def keep_noise_until_used() -> None:
    """Noise is drawn on a side stream, into memory that the last step may not have read yet."""
    sampler: Any = sys.modules["vllm_ascend.sample.sampler"]
    sample, used = sampler.random_sample, None

    @wraps(sample)
    def sample_in_turn(*arguments: Any, **options: Any) -> Any:
        nonlocal used
        if used is not None and not used.query():
            _say("a sampling step can overwrite the random numbers of the one before")
            sampler.global_stream().wait_event(used)
        tokens = sample(*arguments, **options)
        used = torch.npu.current_stream().record_event()
        return tokens

    sampler.random_sample = sample_in_turn


def _rewind_discarded_draws(runner: Any) -> None:
    """A token drawn in the middle of a prompt is discarded, and its generator is then put back by
    4. But torch_npu moved it further than that."""
    sample = runner._sample

    @wraps(sample)
    def sample_and_rewind(self: Any, *arguments: Any, **options: Any) -> Any:
        seeded = self.input_batch.generators
        discarded = self.discard_request_indices.np[: self.num_discarded_requests].tolist()
        offsets = {row: seeded[row].get_offset() for row in discarded if row in seeded}
        sampled = sample(self, *arguments, **options)
        for row, offset in offsets.items():
            _say("a seed's tokens depend on how its prompt was split into steps")
            seeded[row].set_offset(offset + 4)
        return sampled

    runner._sample = sample_and_rewind


def _count_drafted_tokens(runner: Any) -> None:
    """The scheduler runs ahead, so it lists each drafted token as -1 until it is told."""
    sample = runner._sample

    @wraps(sample)
    def fill_in_and_sample(self: Any, logits: Any, spec_decode_metadata: Any) -> Any:
        batch, has_drafts = self.input_batch, spec_decode_metadata is not None
        if has_drafts and self.use_async_scheduling and batch.sampling_metadata.output_token_ids:
            _say("penalties and bad words overlook drafted tokens")
            batch.update_async_spec_token_ids(self._get_draft_token_ids_cpu()[0])
        return sample(self, logits, spec_decode_metadata)

    runner._sample = fill_in_and_sample


def _report_accepted_ngrams(runner: Any) -> None:
    """The next step reads how many tokens each request gained. `ngram_gpu` never writes that."""
    propose = runner.propose_draft_token_ids

    @wraps(propose)
    def propose_and_report(self: Any, sampled: Any, *arguments: Any, **options: Any) -> Any:
        drafts = propose(self, sampled, *arguments, **options)
        if self.use_async_scheduling and self.speculative_config.use_ngram_gpu():
            _say("ngram_gpu gives wrong tokens with asynchronous scheduling")
            last = self.input_batch.prev_sampled_token_ids[:, 0]
            is_kept = ~self.discard_request_mask.gpu[: len(last), None]
            counts = ((sampled[: len(last)] != -1) & is_kept).sum(1)
            self._copy_valid_sampled_token_count(last, counts)
        return drafts

    runner.propose_draft_token_ids = propose_and_report


def _correct_counts_once_uploaded(runner: Any) -> None:
    """Counts of computed tokens are corrected on the host, while this step may still upload them.
    Only positions of several axes are computed from the ones that change."""
    update = runner._update_states

    @wraps(update)
    def update_and_correct_later(self: Any, *arguments: Any, **options: Any) -> Any:
        correct = update(self, *arguments, **options)

        def wait_and_correct() -> None:
            if self.uses_mrope or self.uses_xdrope_dim > 0:
                _say("with drafts, a picture model's positions depend on timing")
            self.prepare_inputs_event.synchronize()
            correct()

        return correct and wait_and_correct

    runner._update_states = update_and_correct_later


def _keep_drafts_until_downloaded(runner: Any) -> None:
    """A side stream downloads them from the graphs' memory, which the next step writes."""
    download = runner._copy_draft_token_ids_to_cpu

    @wraps(download)
    def download_in_turn(self: Any, *arguments: Any, **options: Any) -> None:
        requests = self._draft_token_req_ids
        download(self, *arguments, **options)
        if self._draft_token_req_ids is not requests and torch.is_tensor(self._draft_token_ids):
            if self.use_async_scheduling and not self.model_config.enforce_eager:
                _say("the next step can overwrite drafted tokens during their download")
            torch.npu.current_stream().wait_stream(self.draft_token_ids_copy_stream)

    runner._copy_draft_token_ids_to_cpu = download_in_turn


@_cure
def mend_sampling() -> None:
    runner = sys.modules["vllm_ascend.worker.model_runner_v1"].NPUModelRunner
    _rewind_discarded_draws(runner)
    _count_drafted_tokens(runner)
    _report_accepted_ngrams(runner)
    _correct_counts_once_uploaded(runner)
    _keep_drafts_until_downloaded(runner)


@_cure
def share_graphs_with_lora() -> None:
    """Each size is captured twice, for batches with and without adapters, but only the first graph
    gets the events that it waits for. Both hold the same operators, so one serves."""
    dispatcher = sys.modules["vllm.v1.cudagraph_dispatcher"].CudagraphDispatcher
    describe = dispatcher._create_padded_batch_descriptor

    def describe_as_one(
        self: Any, num_tokens: int, uniform_decode: bool, has_lora: bool, num_active_loras: int = 0
    ) -> Any:
        lora = self.vllm_config.lora_config
        if lora is not None and self.cudagraph_mode.has_full_cudagraphs():
            _say("LoRA hangs in full graphs")
            has_lora, num_active_loras = True, lora.max_loras + 1
        return describe(self, num_tokens, uniform_decode, has_lora, num_active_loras)

    dispatcher._create_padded_batch_descriptor = describe_as_one


@_cure
def give_each_row_its_adapter() -> None:
    wrapper = sys.modules["vllm_ascend.lora.punica_npu"].PunicaWrapperNPU
    products = importlib.import_module("vllm_ascend.lora.lora_ops")
    create, update = wrapper.__init__, wrapper.update_metadata

    @wraps(create)
    def create_with_stand_ins(self: Any, *arguments: Any, **options: Any) -> None:
        """From rank 128 it takes other products, to which "no adapter", -1, is the last one."""
        create(self, *arguments, **options)
        if self.bgmv_shrink is not products.bgmv_shrink:
            _say("from LoRA rank 128, a request with no adapter can get another's")
            vars(self).update({name: f for name, f in vars(products).items() if "gmv_" in name})

    @wraps(update)
    def update_every_run(self: Any, *arguments: Any, **options: Any) -> None:
        """A compiled model keeps the number of runs of rows that it was traced with, which is one
        if there is room for one adapter. So it gets the whole list, in which the rest are empty."""
        self._seq_lengths.zero_()
        update(self, *arguments, **options)
        if self.batch_size > 1 and self.lora_config.max_loras == 1:
            _say("a compiled model with max_loras=1 can drop the adapter in a mixed batch")
        self.batch_size = len(self._seq_lengths)

    wrapper.__init__, wrapper.update_metadata = create_with_stand_ins, update_every_run


@_cure
def zero_absent_input_offsets() -> None:
    """A checkpoint of compressed-tensors has no `input_offset`, so that memory is never written."""
    scheme = sys.modules["vllm_ascend.quantization.methods.w8a8_static"].AscendW8A8LinearMethod
    prepare = scheme.process_weights_after_loading

    @wraps(prepare)
    def zero_and_prepare(self: Any, layer: Any) -> None:
        if getattr(layer, "ascend_quant_method", "") == "compressed-tensors":
            _say("static W8A8 from compressed-tensors adds an uninitialised offset to its inputs")
            layer.input_offset.data.zero_()
        prepare(self, layer)

    scheme.process_weights_after_loading = zero_and_prepare
