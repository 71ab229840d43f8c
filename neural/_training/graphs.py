"""Record work as a CUDA graph, so that the host launches all of it with one call."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from neural._training.replay import NotReplayable


def forget_autograd_nodes(weights: Iterable[Tensor]) -> None:
    """Part weights from the graph of any earlier loss that is still alive.

    Its nodes would be used again, on the stream where they were made, which spoils a capture.
    Torch drops a weight's node when its data changes type.
    """
    for weight in weights:
        data = weight.data
        other = torch.float32 if data.dtype == torch.float64 else torch.float64
        weight.data = data.new_empty(0, dtype=other)
        weight.data = data


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)

    def rehearse(self, work: Callable[[], None], *, watch: bool) -> None:
        # Work that makes the host wait cannot be captured, and a failed capture can leave CUDA's
        # generator unusable. So it is first watched for waits, which torch warns about.
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as caught, torch.cuda.stream(self.stream):
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn" if watch else mode)
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        main.wait_stream(self.stream)
        about_waits = [each for each in caught if "synchroniz" in str(each.message).lower()]
        for each in caught:
            if each not in about_waits:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        if watch and any("called a synchronizing" in str(each.message) for each in about_waits):
            raise NotReplayable("the model makes the host wait for the GPU")

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context puts the caller's stream back even if the capture fails.
            with (
                torch.cuda.stream(self.stream),
                torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"),
            ):
                work()
        except RuntimeError as error:
            raise NotReplayable(f"the capture failed ({str(error).splitlines()[0]})") from error
        return graph.replay

    def same_random_numbers(self) -> AbstractContextManager[Any]:
        return torch.random.fork_rng(devices=[self.device])
