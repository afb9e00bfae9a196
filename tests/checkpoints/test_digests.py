import torch

from defectgate_runner.checkpoint.digests import digests_beside, tensor_digests


def test_a_digest_is_the_same_whether_or_not_another_model_is_known():
    known = {name: torch.zeros(2, 3) for name in ("same", "sign", "shape", "value", "half")}
    tensors = known | {
        "sign": -known["sign"],
        "shape": torch.zeros(3, 2),
        "value": torch.eye(2, 3),
        "half": known["half"].half(),
        "new": torch.ones(3, 2).T,
        "count": torch.tensor(3),
    }
    theirs, ours = tensor_digests(known), tensor_digests(tensors)
    assert digests_beside(tensors, known, theirs) == ours
    assert {name for name in theirs if theirs[name] == ours[name]} == {"same", "half"}
