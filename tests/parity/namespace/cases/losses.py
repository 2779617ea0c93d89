"""The losses that have no operator of their own."""

CASES = """
[nn.L1Loss()(ties(3, 3), ties(3, 3)), F.l1_loss(f(2, 3), f(3), "none"),
  F.l1_loss(f(3), f(3), "sum")]
[nn.MSELoss()(f(2, 3), f(2, 3)), F.mse_loss(f(2, 3), f(2, 1), "none"),
  nn.MSELoss("sum")(f(3), f(3))]
[refused] F.mse_loss(f(3), f(3), "batchmean")
F.square_error_cost(f(2, 3), f(2, 3))
[nn.KLDivLoss(kind)(f(2, 3), p(2, 3)) for kind in ("mean", "sum", "batchmean", "none")]
F.kl_div(f(9), ties(9), "none")
[nn.NLLLoss()(f(4, 5), i(4)), nn.NLLLoss(p(5, grad=False), 1)(f(6, 5), i(6))]
[F.nll_loss(f(2, 5, 3), i(2, 3), reduction="none"),
  F.nll_loss(f(1, 5, 2, 2), i(1, 2, 2), None, 0, "sum")]
F.nll_loss(f(2, 5), t([1, 1]), ignore_index=1)
[nn.MarginRankingLoss(0.5)(f(9), f(9), ties(9)),
  F.margin_ranking_loss(ties(9), ties(9), ties(9), 0, "none")]
[F.log_loss(p(4, 1), p(4, 1)), F.log_loss(p(4, 1), p(4, 1), 0.1)]
F.dice_loss(p(2, 3, 5), i(2, 3, 1))
[F.sigmoid_focal_loss(f(2, 3), p(2, 3)),
  F.sigmoid_focal_loss(f(2, 3), p(2, 3), p(1), 0.4, 1.5, "none")]
F.sigmoid_focal_loss(f(3, 3), ties(3, 3, grad=False).abs(), reduction="mean")
F.softmax_with_cross_entropy(f(3, 5), i(3, 1))
[2.6] F.softmax_with_cross_entropy(f(3, 5), i(3))
F.softmax_with_cross_entropy(f(2, 5, 3), i(2, 1, 3), ignore_index=1, axis=1)
F.softmax_with_cross_entropy(f(2, 3), F.softmax(f(2, 3, grad=False)), True)
F.softmax_with_cross_entropy(f(3, 5, grad=False), i(3, 1), return_softmax=True)
"""
