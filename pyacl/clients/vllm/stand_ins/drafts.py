"""The inputs and guesses of speculative decoding."""

import torch
from torch import Tensor

from ..stand_in import operator


def _count(n: int, like: Tensor) -> Tensor:
    return torch.arange(n, dtype=like.dtype, device=like.device)


@operator()
def npu_copy_and_expand_eagle_inputs(
    target_token_ids: Tensor,
    target_positions: Tensor,
    next_token_ids: Tensor,
    query_start_loc: Tensor,
    query_end_loc: Tensor,
    padding_token_id: int,
    parallel_drafting_token_id: int,
    num_padding_slots_per_request: int,
    shift_input_ids: bool,
    total_draft_tokens: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Lays out each request for the draft model: its accepted tokens (less the first, if shifted),
    the next token, a mask in each further new slot, and padding for the rejected tokens.

    Gives the tokens, their positions, which are padding, which are masks, where the new slots are,
    and, if shifted, where each of the target's hidden states goes.
    """
    requests, inputs = next_token_ids.shape[0], target_token_ids.shape[0]
    new, shift = num_padding_slots_per_request, int(shift_input_ids)
    starts = query_start_loc[:requests]
    new_starts = starts + _count(requests, starts) * (new - shift)
    first_new = new_starts + query_end_loc[:requests] - starts + (1 - shift)

    slots = _count(total_draft_tokens, starts)
    owners = torch.searchsorted(new_starts, slots, right=True) - 1
    start, within, beyond = starts[owners], slots - new_starts[owners], slots - first_new[owners]
    is_padding = beyond >= new
    is_mask = (beyond > 0) & ~is_padding
    accepted = target_token_ids[(start + within + shift).clamp(max=inputs - 1)]
    tokens = torch.where(beyond < 0, accepted, next_token_ids[owners]).int()
    tokens.masked_fill_(is_mask, parallel_drafting_token_id)
    tokens.masked_fill_(is_padding, padding_token_id)
    positions = (target_positions[start] + within).masked_fill_(is_padding, 0)

    states = _count(inputs, starts)
    states = (states + (torch.searchsorted(starts, states, right=True) - 1) * (new - 1)) * shift
    new_slots = (first_new[:, None] + _count(new, starts)).flatten()
    return tokens, positions.int(), is_padding.char(), is_mask.char(), new_slots.int(), states.int()


@operator("token_ids")
def npu_ngram_spec_decode(
    token_ids: Tensor,
    num_tokens_no_spec: Tensor,
    sampled_token_ids: Tensor,
    discard_request_mask: Tensor,
    vocab_size: int,
    min_n: int,
    max_n: int,
    k: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Appends the sampled tokens to each row, and guesses the `k` that followed the first
    appearance of its last `min_n`. The shortest match wins, so `max_n` changes nothing.

    Gives the rows, each one's last token, the guesses (then -1), and how many those are.
    """
    room = token_ids.shape[1]
    known = num_tokens_no_spec[:, None].long()
    columns = _count(room, known)

    def at(places: Tensor) -> Tensor:
        return token_ids.gather(1, places.clamp(0, room - 1))

    is_void = (sampled_token_ids >= vocab_size) | discard_request_mask[:, None].bool()
    sampled = sampled_token_ids.masked_fill(is_void, -1).to(token_ids.dtype)
    lengths = (known + (sampled != -1).sum(1, keepdim=True)).clamp(max=room)
    appended = sampled.gather(1, (columns - known).clamp(0, sampled.shape[1] - 1))
    token_ids.copy_(torch.where((columns >= known) & (columns < lengths), appended, token_ids))

    follows = (columns >= min_n) & (columns < lengths) & (lengths > known)
    for back in range(1, min_n + 1):
        follows &= token_ids.roll(back, 1) == at(lengths - back)
    places = torch.where(follows, columns, room).amin(1, keepdim=True) + _count(k, known)
    guesses = at(places).masked_fill_(places >= lengths, -1)
    counts = ((guesses == -1).cumsum(1) == 0).sum(1)
    return token_ids, at(lengths - 1)[:, 0], guesses, counts.int()
