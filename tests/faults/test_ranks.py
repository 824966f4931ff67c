"""Two real processes on the CPU, of which the first is idle, short of memory, fails or stalls."""

import json
import os
import socket
import subprocess
import sys
import time
from datetime import timedelta
from multiprocessing import get_context
from pathlib import Path

import pytest
import torch
from tiny import recipe_for

from manymodes.engine.lora import trainable_policy
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.records import Example
from manymodes.runtime import distributed

PATIENCE_SECONDS, DEADLINE_SECONDS = 5, 60
SURVIVED = ("idles", "overflows")


@pytest.fixture(scope="module")
def endings(llama):
    """By what the first process does: each one's gradient norm, "error", or null if it never ended."""
    environment = {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "MASTER_ADDR": "127.0.0.1",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    } | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    output = subprocess.check_output([sys.executable, __file__, llama.name], env=os.environ | environment)
    return json.loads(output.splitlines()[-1])


def test_a_process_with_no_examples_gets_the_others_gradient(endings):
    idle, busy = endings["idles"]
    assert idle == busy
    assert isinstance(busy, float) and busy > 0


def test_one_process_halves_its_micro_batch_alone(endings):
    assert endings["overflows"] == pytest.approx(endings["idles"], rel=1e-5)


@pytest.mark.parametrize("first", ["fails", "stalls"])
def test_no_process_waits_for_ever_on_another(endings, first):
    assert endings[first][1] == "error"


def take_a_step(model, first, rank, port, results):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), MASTER_PORT=str(port))
    if first == "stalls":
        distributed.timedelta = lambda **_: timedelta(seconds=PATIENCE_SECONDS)
    source = ModelSource(model, dtype_name="float32")
    assert distributed.process_count() == 2
    if rank == 0 and first not in SURVIVED:
        time.sleep(2 * DEADLINE_SECONDS if first == "stalls" else 0)
        os._exit(1)
    policy = trainable_policy(source, Adapter(), recipe_for(source))
    copies, budget = 4 if first == "overflows" else 1, policy.micro_batch_tokens

    def loss_of(index, logprobs):
        if index == 1 and policy.micro_batch_tokens == budget:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return logprobs.sum() / copies

    try:
        policy.backward([Example((1, 2), (3, 4))] * copies, loss_of)
    except RuntimeError:
        results.send("error")
    else:
        results.send(sum(each.grad.norm().item() for each in policy.model.parameters() if each.requires_grad))


def run_pair(model, first):
    """Forked, so that the libraries are imported once for all the pairs."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    context = get_context("fork")
    pipes = [context.Pipe(duplex=False) for _ in range(2)]
    ranks = [context.Process(target=take_a_step, args=(model, first, n, port, pipes[n][1])) for n in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks if first in SURVIVED else ranks[1:]:
        rank.join(DEADLINE_SECONDS)
    for rank in ranks:
        rank.kill()
    return [reader.recv() if reader.poll() else None for reader, _ in pipes]


if __name__ == "__main__":
    print(json.dumps({first: run_pair(sys.argv[1], first) for first in (*SURVIVED, "fails", "stalls")}))
