"""Recurrent layers, attention and the Transformer."""

CASES = """
layer(nn.SimpleRNNCell(2, 3))(f(2, 2))
layer(nn.SimpleRNNCell(2, 3, "relu", bias_hh_attr=False))(f(2, 2), f(2, 3))
[layer(nn.GRUCell(2, 2))(f(2, 2)), layer(nn.GRUCell(1, 2))(f(2, 1), f(2, 2))]
[layer(nn.LSTMCell(2, 2))(f(2, 2)), layer(nn.LSTMCell(1, 2))(f(2, 1), (f(2, 2), f(2, 2)))]
nn.GRUCell(1, 1, False, False, False, False).state_dict()
nn.RNNCellBase().get_initial_states(f(2, 3), ([2], [-1, 1, 2]), "float64", 0.5, 1)
layer(nn.RNN(nn.GRUCell(2, 2)))(f(2, 3, 2), None, t([1, 3]))
layer(nn.RNN(nn.LSTMCell(2, 2), True, True))(f(3, 2, 2), (f(2, 2), f(2, 2)), t([2, 0]))
layer(nn.BiRNN(nn.SimpleRNNCell(2, 2), nn.SimpleRNNCell(2, 2)))(f(2, 3, 2), None, t([2, 3]))
layer(nn.LSTM(2, 2))(f(2, 3, 2))
layer(nn.LSTM(2, 1, 2, "bidirect", True))(f(3, 2, 2), (f(4, 2, 1), f(4, 2, 1)))
# Going backwards over a short sequence, Paddle's CPU kernel leaves the first state out of the
# gradient of weight_hh. So that state is 0 here.
layer(nn.LSTM(2, 1, 2, "bidirect"))(f(2, 3, 2), (f(4, 2, 1) * 0, f(4, 2, 1)), t([2, 3]))
layer(nn.LSTM(1, 2, 2, dropout=0.5), False)(f(2, 3, 1, grad=False))[0].detach()
layer(nn.GRU(2, 2, 2))(f(2, 3, 2), f(2, 2, 2))
layer(nn.GRU(1, 2, direction="bidirectional"))(f(2, 3, 1), sequence_length=t([3, 1]))
layer(nn.SimpleRNN(2, 2, 2, "bidirect"))(f(2, 3, 2))
layer(nn.SimpleRNN(2, 3, activation="relu"))(f(2, 3, 2), None, t([3, 2]))
[refused] nn.LSTM(2, 2, direction="backward")
[draws(nn.LSTM(100, 100).weight_hh_l0), draws(nn.GRUCell(200, 100).weight_ih)]

layer(nn.MultiHeadAttention(4, 2))(f(2, 3, 4))
layer(nn.MultiHeadAttention(4, 2, 0.5, 2, 1, True, None, False), False)(
  f(1, 3, 4), f(1, 2, 2), f(1, 2, 1), f(3, 2))
m = layer(nn.MultiHeadAttention(4, 2)); x = f(2, 3, 4); [m(x, attn_mask=mask) for mask in
  (t([[[[1, 1, 0]]], [[[1, 0, 0]]]]), t([True, False, True]), f(2, 2, 3, 3))]
layer(nn.MultiHeadAttention(2, 1))(f(1, 2, 2), attn_mask=t([[1, 0], [0, 0]]))
m = layer(nn.MultiHeadAttention(4, 2)); x = f(1, 2, 4);
  m(f(1, 1, 4), cache=m(x, cache=m.gen_cache(x))[1])
m = layer(nn.MultiHeadAttention(2, 1)); x = f(1, 2, 2);
  m(f(1, 1, 2), cache=m.gen_cache(x, x, nn.MultiHeadAttention.StaticCache))
[refused] nn.MultiHeadAttention(4, 3)
layer(nn.TransformerEncoderLayer(4, 2, 3, 0.0, "gelu", bias_attr=[False, True]))(f(2, 3, 4),
  f(3, 3))
m = layer(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 2, normalize_before=True), 2,
  nn.LayerNorm(4)), False); x = f(1, 2, 4); m(x, None, m.gen_cache(x))
layer(nn.TransformerDecoderLayer(4, 2, 2, 0.0, normalize_before=True))(
  f(1, 2, 4), f(1, 3, 4), f(2, 2), t([1, 0, 1]))
m = layer(nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 1, 2, 0.0), 2)); x = f(1, 2, 4);
  m(f(1, 1, 4), x, cache=m.gen_cache(x))
m = layer(nn.Transformer(4, 2, 1, 1, 2, 0.0, bias_attr=[True, False]));
  m(f(1, 3, 4), f(1, 2, 4), tgt_mask=m.generate_square_subsequent_mask(2))
"""
