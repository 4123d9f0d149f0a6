import torch

from slotpaint.model.kmeans import cluster, cosine, kmeans


def test_points_are_clustered_by_direction_whatever_their_length():
    generator = torch.Generator().manual_seed(0)
    truth = torch.arange(90) % 3
    points = (torch.eye(3)[truth] + 0.05 * torch.randn(90, 3, generator=generator)) * torch.arange(1, 91)[:, None]
    found = cluster(points, 3)
    assert torch.equal(found[:, None] == found, truth[:, None] == truth)
    assert sorted(cluster(points[:2], 5).tolist()) == [0, 1]


def test_a_centre_with_no_points_stays_where_it_is():
    assert kmeans(torch.tensor([[1.0, 0]]), torch.tensor([[1.0, 1], [-1, 0]]), cosine).tolist() == [[1, 0], [-1, 0]]
