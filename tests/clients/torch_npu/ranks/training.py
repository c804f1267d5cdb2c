"""Each way of training on several devices, against one process on the CPU."""

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed import checkpoint, get_rank, get_world_size, pipelining
from torch.distributed.checkpoint import state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, parallel

from .scenario import scenario, shared_folder

# The batch and the hidden width are multiples of every number of ranks. The width is not.
BATCH, WIDTH, HIDDEN, STEPS = 24, 7, 24, 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)

    def forward(self, x):
        return x + self.down(F.silu(self.up(self.norm(x))))


def blocks(count=2, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(*(Block() for _ in range(count)))


def normalized():
    torch.manual_seed(0)
    return nn.Sequential(Block(), nn.BatchNorm1d(WIDTH), Block())


def adam(model):
    # With a large epsilon, a gradient of the wrong scale gives another step.
    return torch.optim.AdamW(model.parameters(), lr=0.05, eps=0.1)


def batch(step):
    return torch.randn(2, BATCH, WIDTH, generator=torch.Generator().manual_seed(step))


def my_share(step):
    return batch(step).chunk(get_world_size(), 1)[get_rank()].npu()


def train(model, data, optimizer=None, steps=range(STEPS)):
    optimizer = optimizer or adam(model)
    for step in steps:
        x, target = data(step)
        F.mse_loss(model(x), target).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def assert_same(state, reference):
    whole = {k: v.full_tensor() if isinstance(v, DTensor) else v for k, v in state.items()}
    expected = reference.state_dict()
    torch.testing.assert_close(whole, dict(expected), rtol=1e-4, atol=1e-5, check_device=False)


def mesh():
    return init_device_mesh("npu", (get_world_size(),))


def sharded(model):
    devices = mesh()
    for block in model.npu():
        fully_shard(block, mesh=devices)
    return fully_shard(model, mesh=devices)


@scenario()
def ddp():
    model = nn.parallel.DistributedDataParallel(blocks(seed=get_rank()).npu(), bucket_cap_mb=1e-3)
    assert_same(train(model, my_share).module.state_dict(), train(blocks(), batch))


@scenario()
def compiled_ddp():
    """Dynamo splits the graph at each bucket."""
    model = nn.parallel.DistributedDataParallel(blocks().npu(), bucket_cap_mb=1e-3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dist, "_DEFAULT_FIRST_BUCKET_BYTES", 512)  # which no other may be below
        train(torch.compile(model), my_share)
    assert_same(model.module.state_dict(), train(blocks(), batch))


@scenario()
def sync_batch_norm():
    model = nn.SyncBatchNorm.convert_sync_batchnorm(normalized()).npu()
    train(nn.parallel.DistributedDataParallel(model), my_share)
    assert_same(model.state_dict(), train(normalized(), batch))


@scenario()
def fsdp2():
    assert_same(train(sharded(blocks()), my_share).state_dict(), train(blocks(), batch))


@scenario()
def tensor_parallel():
    plan = {"*.up": parallel.ColwiseParallel(), "*.down": parallel.RowwiseParallel()}
    model = parallel.parallelize_module(blocks().npu(), mesh(), plan)
    assert model[0].up.weight.to_local().shape == (HIDDEN // get_world_size(), WIDTH)
    optimizer = adam(model)
    optimizer.param_groups[0]["foreach"] = False  # which cannot mix tensors and DTensors
    train(model, lambda step: batch(step).npu(), optimizer)
    assert_same(model.state_dict(), train(blocks(), batch))


@scenario()
def pipeline_parallel():
    rank, size = get_rank(), get_world_size()
    for kind in (pipelining.ScheduleGPipe, pipelining.Schedule1F1B):
        block = blocks(size)[rank].npu()
        stage = pipelining.PipelineStage(block, rank, size, torch.device("npu", rank))
        schedule, optimizer = kind(stage, 8, loss_fn=F.mse_loss), adam(block)
        for step in range(STEPS):
            x, target = batch(step).npu()
            schedule.step(*[x][: rank == 0], target=target if rank == size - 1 else None)
            optimizer.step()
            optimizer.zero_grad()
        assert_same(block.state_dict(), train(blocks(size), batch)[rank])


def state_of(model, optimizer):
    return dict(zip(("model", "adam"), state_dict.get_state_dict(model, optimizer), strict=True))


@scenario()
def checkpoints():
    """Resumes from its own, from one process's, and from those that other jobs have left."""
    folder, size = shared_folder() / "checkpoints", get_world_size()
    if get_rank() == 0:
        train(model := blocks(), batch, optimizer := adam(model), range(2))
        checkpoint.save(state_of(model, optimizer), checkpoint_id=folder / "cpu", no_dist=True)
    train(model := sharded(blocks()), my_share, optimizer := adam(model), range(2))
    checkpoint.save(state_of(model, optimizer), checkpoint_id=folder / str(size))
    saved = sorted(path.parent for path in folder.glob("*/.metadata"))
    assert {"cpu", str(size)} <= {path.name for path in saved}
    for path in saved:
        model = sharded(blocks(seed=1))
        checkpoint.load(state := state_of(model, optimizer := adam(model)), checkpoint_id=path)
        state_dict.set_state_dict(
            model, optimizer, model_state_dict=state["model"], optim_state_dict=state["adam"]
        )
        train(model, my_share, optimizer, range(2, STEPS))
        assert_same(model.state_dict(), train(blocks(), batch))


def all_rows():
    return torch.cat([batch(step) for step in range(STEPS)], 1).transpose(0, 1)


@scenario()
def forked_loaders():
    rows = all_rows()[get_rank() :: get_world_size()]
    share = BATCH // get_world_size()
    batches = iter(torch.utils.data.DataLoader(rows, share, num_workers=1, pin_memory=True))
    model = nn.parallel.DistributedDataParallel(blocks().npu())
    train(model, lambda _: next(batches).npu(non_blocking=True).unbind(1))
    assert next(batches, None) is None
    assert_same(model.module.state_dict(), train(blocks(), batch))


@scenario()
def accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(), blocks()
    assert (accelerator.device.type, accelerator.num_processes) == ("npu", get_world_size())
    loader = torch.utils.data.DataLoader(all_rows(), BATCH // get_world_size())
    model, optimizer, loader = accelerator.prepare(model, adam(model), loader)
    for rows in loader:
        accelerator.backward(F.mse_loss(model(rows[:, 0]), rows[:, 1]))
        optimizer.step()
        optimizer.zero_grad()
    assert torch.equal(accelerator.gather(rows).cpu(), all_rows()[-BATCH:])
    assert_same(accelerator.get_state_dict(model), train(blocks(), batch))


def zero(stage):
    import deepspeed

    model = blocks()
    config = {
        "train_batch_size": BATCH,
        "gradient_clipping": 0.0,
        "zero_optimization": {
            "stage": stage,
            "reduce_bucket_size": 500,
            "allgather_bucket_size": 500,
            "stage3_param_persistence_threshold": 0,
        },
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=adam(model), config=config)
    assert (engine.device.type, dist.get_backend()) == ("npu", "hccl")
    for step in range(STEPS):
        x, target = my_share(step)
        engine.backward(F.mse_loss(engine(x), target))
        engine.step()
    with deepspeed.zero.GatheredParameters(list(model.parameters())):
        assert_same(model.state_dict(), train(blocks(), batch))


@scenario(pytest.mark.every_job, pytest.mark.cure("float64-cast"))
def zero_2():
    zero(2)


@scenario(pytest.mark.every_job, pytest.mark.cure("float64-cast", "float64-reductions"))
def zero_3():
    zero(3)
