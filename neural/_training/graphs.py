"""Replay a training step as a CUDA graph, so that the host launches it with one call."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor | None, bool], None]
# Real steps that run first, so that handles and optimiser state exist before the capture.
_WARM_UP = 3
# Each graph keeps its own activations, so batches of ever-changing shape must not each get one.
_MOST_GRAPHS = 6


class CapturedStep:
    def __init__(self, step: Step, device: torch.device) -> None:
        self.step, self.stream = step, torch.cuda.Stream(device)
        self.calls: Counter[Any] = Counter()
        self.graphs: dict[Any, tuple[torch.cuda.CUDAGraph, Tensor, Tensor | None]] = {}
        self.capturable = True

    def __call__(self, inputs: Tensor, labels: Tensor | None, with_decoder: bool) -> None:
        key = inputs.shape, None if labels is None else labels.shape, with_decoder
        if key not in self.graphs:
            self.calls[key] += 1
            if self.calls[key] > _WARM_UP and self.capturable and len(self.graphs) < _MOST_GRAPHS:
                self._capture(key, inputs.clone(), None if labels is None else labels.clone())
        if key not in self.graphs:
            self._run_eagerly(inputs, labels, with_decoder)
            return
        graph, held_inputs, held_labels = self.graphs[key]
        held_inputs.copy_(inputs)
        if held_labels is not None and labels is not None:
            held_labels.copy_(labels)
        graph.replay()

    def _run_eagerly(self, inputs: Tensor, labels: Tensor | None, with_decoder: bool) -> None:
        # A step that makes the host wait cannot be captured, and a failed capture can leave CUDA's
        # generator unusable. So each warm-up step is watched for waits, which torch warns about.
        main = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(main)
        watch = self.capturable and self.calls.total() > 1
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as caught, torch.cuda.stream(self.stream):
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn" if watch else mode)
            try:
                self.step(inputs, labels, with_decoder)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        main.wait_stream(self.stream)
        if any("called a synchronizing" in str(warning.message) for warning in caught):
            self.capturable = False

    def _capture(self, key: Any, inputs: Tensor, labels: Tensor | None) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                self.step(inputs, labels, key[-1])
        except RuntimeError as error:
            error.add_note("This step could not be captured. Pass acceleration='none' to fit")
            raise
        self.graphs[key] = graph, inputs, labels
