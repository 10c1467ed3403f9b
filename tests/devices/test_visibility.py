import pytest
from support.matrices import device

from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.devices.visibility import gpu_slices

CUDA, HIP, ROCR = (f"{vendor}_VISIBLE_DEVICES" for vendor in ("CUDA", "HIP", "ROCR"))


@pytest.mark.parametrize(
    ("inherited", "each", "expected"),
    [
        ({CUDA: "7, 2,5,4,0"}, 2, {CUDA: ["7,2", "5,4"]}),
        ({CUDA: "GPU-8f6d,MIG-a1-b2"}, 1, {CUDA: ["GPU-8f6d", "MIG-a1-b2"]}),
        ({CUDA: "0,0"}, 1, {CUDA: ["0", "0"]}),
        ({ROCR: "4,5"}, 1, {CUDA: ["0", "1"], HIP: ["0", "1"]}),
        ({ROCR: "4,5,6", HIP: "2,0"}, 1, {CUDA: ["2", "0"], HIP: ["2", "0"]}),
        ({ROCR: "4,5", CUDA: "0,1"}, 1, {CUDA: ["0", "1"], HIP: ["0", "1"]}),
        ({HIP: "2,3", CUDA: "2,3"}, 1, {CUDA: ["2", "3"], HIP: ["2", "3"]}),
        ({HIP: "2,3", CUDA: ""}, 1, {CUDA: ["", ""], HIP: ["2", "3"]}),
        ({HIP: "2,3", CUDA: "0"}, 1, {CUDA: ["0", ""], HIP: ["2", "3"]}),
        ({HIP: "2,3"}, 1, {CUDA: ["2", "3"], HIP: ["2", "3"]}),
        ({HIP: "", CUDA: "2,3"}, 1, {CUDA: ["2", "3"]}),
        ({HIP: ""}, 1, {CUDA: ["0", "1"]}),
        ({}, 2, {CUDA: ["0,1", "2,3"], HIP: ["0,1", "2,3"]}),
    ],
)
def test_each_worker_takes_its_part_of_the_inherited_list(inherited, each, expected):
    assert gpu_slices(inherited, each, 2, present=[device("cupy-cuda")]) == [
        {name: parts[worker] for name, parts in expected.items()} for worker in range(2)
    ]


@pytest.mark.parametrize(
    ("inherited", "cause"),
    [
        ({CUDA: "0,1,2"}, f"{CUDA}='0,1,2' lists 3"),
        ({CUDA: "0,-1,2,3,4"}, "lists 1"),
        ({HIP: "-1", ROCR: "0,1,2,3"}, f"{HIP}='-1' lists 0"),
        ({ROCR: "4,5"}, f"{ROCR}='4,5' lists 2"),
        ({}, "cupy-cuda has 2"),
    ],
)
def test_too_few_gpus_is_an_error(inherited, cause):
    with pytest.raises(BadInputError, match=f"with 2 workers needs 4 GPUs, but .*{cause};"):
        gpu_slices(inherited, 2, 2, present=[device("cupy-cuda", count=2)])


def test_a_list_of_parts_of_a_gpu_counts_though_a_process_sees_only_one():
    slices = gpu_slices({CUDA: "MIG-a,MIG-b"}, 1, 2, present=[device("torch-cuda", count=1)])
    assert slices == [{CUDA: "MIG-a"}, {CUDA: "MIG-b"}]


def test_a_worker_needs_a_gpu():
    with pytest.raises(BadInputError, match="is 0; give 1 or more"):
        gpu_slices({}, 0, 2)


XPU, TPU = "ZE_AFFINITY_MASK", "TPU_VISIBLE_CHIPS"


@pytest.mark.parametrize(
    ("inherited", "expected"),
    [({}, ["0", "1"]), ({XPU: "3,1", CUDA: ""}, ["3", "1"]), ({XPU: "0.0,0.1"}, ["0.0", "0.1"])],
)
def test_each_worker_gets_an_intel_gpu_of_its_own(inherited, expected):
    slices = gpu_slices(inherited, 1, 2, present=[device("torch-xpu", count=2)])
    assert slices == [{XPU: mask} for mask in expected]


def test_pytorch_reads_the_mask_that_a_worker_gets(monkeypatch):
    import torch

    monkeypatch.setenv(XPU, gpu_slices({}, 2, 2, present=[device("torch-xpu", count=4)])[1][XPU])
    assert torch.xpu._parse_visible_devices() == [2, 3]


def test_each_worker_gets_tpu_chips_of_its_own_and_their_shape():
    tpu = [device("jax-tpu", count=8)]
    shared = {
        "TPU_CHIPS_PER_PROCESS_BOUNDS": "1,2,1",
        "TPU_PROCESS_BOUNDS": "1,1,1",
        "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    }
    assert gpu_slices({}, 2, 2, present=tpu) == [{**shared, TPU: "0,1"}, {**shared, TPU: "2,3"}]
    with pytest.raises(BadInputError, match="is 3; on a TPU give 1, 2, 4 or 8"):
        gpu_slices({}, 3, 2, present=tpu)


@pytest.mark.parametrize("name", ["torch-xpu", "jax-tpu", "torch-mps", "mlx-metal"])
def test_workers_never_share_one_card(name):
    with pytest.raises(BadInputError, match=f"needs 2 GPUs, but {name} has 1;"):
        gpu_slices({}, 1, 2, present=[device("cupy-cuda", count=2), device(name, count=1)])


@pytest.mark.parametrize("present", [[], [device("myrt-npu", count=1)]])
def test_on_a_host_of_unknown_make_every_list_is_set_but_an_empty_one(present):
    second = gpu_slices({}, 1, 2, present=present)[1]
    assert [second[name] for name in (CUDA, HIP, XPU, TPU)] == ["1"] * 4
    assert XPU not in gpu_slices({XPU: ""}, 1, 2, present=present)[1]
