import numpy as np
import pytest

torch = pytest.importorskip("torch")

from kerascrf.teacher.worker.bilstm import BiLSTM  # noqa: E402


def test_each_sentence_is_read_as_a_bidirectional_lstm_reads_it_alone():
    torch.manual_seed(0)
    lengths = np.array([3, 1, 6])
    features = 50 + 9 * torch.randn(10, 5)
    features[:, 0] = 7  # a constant feature
    bilstm = BiLSTM(5, units=4).eval()
    bilstm.adapt(features)

    plain = torch.nn.LSTM(8, 4, bidirectional=True)
    backward = {f"{name}_reverse": weight for name, weight in bilstm.right_to_left.state_dict().items()}
    plain.load_state_dict(bilstm.left_to_right.state_dict() | backward)
    standardised = ((features - features.mean(0)) / features.std(0, correction=0)).nan_to_num()
    expected = [plain(bilstm.projection(sentence))[0] for sentence in standardised.split(lengths.tolist())]
    torch.testing.assert_close(bilstm(features, lengths), torch.cat(expected))
