import torch

from operators.record import COMPLEXES, record


def stft(x, window, length, hop, window_length, normalized, onesided, is_complex):
    dtype = torch.promote_types(x.dtype, torch.complex64)
    wide = torch.complex128 if x.is_complex() else torch.float64
    window = torch.ones(window_length, dtype=wide) if window is None else window.to(wide)
    options = {"center": False, "normalized": normalized, "onesided": onesided}
    out = torch.stft(x.to(wide), length, hop, window_length, window, return_complex=True, **options)
    return out.to(dtype) if is_complex else torch.view_as_real(out.to(dtype))


@record("Stft", stft, dtypes=(torch.float32, torch.float64, *COMPLEXES))
def _(make):
    is_real = not make.dtype.is_complex
    for length in (1, 2, 3, 8, 30, 49, 62, 64):
        yield make(2, 99), make(length), length, 3, length, False, is_real, True
    for length in (67, 127, 262):  # with a large prime factor
        yield make(300), make(length), length, 4, length, False, is_real and length > 67, True
    yield make(2000), make(400), 400, 160, 400, False, is_real, False
    yield make(3, 40), make(5), 12, 50, 5, True, False, False
    yield make(40), None, 15, 1, 10, True, False, True
