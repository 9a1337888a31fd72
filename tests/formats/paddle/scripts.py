"""Functions with control flow, which `to_static` turns into programs."""

import paddle


def branches(x, count):
    y = x * 2
    if x.mean() > 0:
        only_here = x + 1
        y = only_here * y
        z = x[:, :1]
    elif count > 1:
        z = paddle.sin(x)
    else:
        y = y - 1
        z = -x
    return y, z


def nested_loops(x, count):
    total = paddle.zeros_like(x)
    for i in range(count):
        j = paddle.zeros([], "int64")
        while j < i:
            if (i + j) % 2 == 1:
                total = total + x
            j = j + 1
        if total.abs().sum() > 40:
            break
        total = total * 1.5
    return total


def set_in_a_loop(x, count):
    for _ in range(count + 1):
        x = paddle.tanh(x) + 1
        latest = x * 2
    return latest


def set_for_the_next_trip(x, count):
    y, previous = x * 1, None
    for trip in range(count):
        if trip > 0:
            y = y + previous
        previous = y * 2
    return y


def growing(x, count):
    rows = x
    for _ in range(count):
        rows = paddle.concat([rows, rows[-1:] * 2])
    return rows


def appending(x, count):
    items = [x]
    for _ in range(count):
        x = x * 0.5 + 1
        items.append(x)
    return paddle.concat(items, 1), paddle.stack(items), items[-1]


def indexed_array(x, count):
    items = paddle.tensor.create_array("float32")
    i = paddle.zeros([1], "int64")
    while i <= count:
        paddle.tensor.array_write(x * i.astype("float32"), i, items)
        i = i + 1
    return paddle.tensor.array_read(items, count.reshape([1])), paddle.tensor.array_length(items)


def array_with_a_gap(x, count):
    items, first = paddle.tensor.create_array("float32"), paddle.zeros([1], "int64")
    paddle.tensor.array_write(x * count.astype("float32"), first + 2, items)
    paddle.tensor.array_write(x, first, items)
    return paddle.tensor.array_read(items, first + 2), paddle.tensor.array_length(items)


def writing_through_a_branch(x, count):
    y = x + 1
    chosen = y if count > 1 else x * 2
    chosen[0] = 7.0
    return y * 2, chosen * 2


def writing_to_a_first_value(x, count):
    first = y = x + 1
    for _ in range(count):
        y[0] = 7.0
        y = y * 2
    return first * 2, y


def writing_to_the_result_of_a_loop(x, count):
    first = y = x + 1
    for _ in range(count):
        y = y * 2
    y[0] = 7.0
    return first * 2, y


def writing_to_an_outer_tensor_on_the_second_trip(x, count):
    y, outer = x + 1, x * 3
    for _ in range(count):
        y[0] = y[0] + 1
        x = x + y
        y = outer
    return x


def writing_to_a_tensor_that_is_carried_twice(x, count):
    y, z = x + 1, x * 3
    for _ in range(count):
        y[0] = y[0] + 1
        y = z = y + z
    return y


def swapping_buffers(x, count):
    y, z, total = x + 1, x * 3, x * 2
    for i in range(count):
        y[:, i % 3] = z[:, i % 3] + 1
        y, z = z, y
        copy = x.clone()
        copy[:, i % 3] = 9.0
        total = total + copy
    return y, z, total


def assigning_through_a_branch(x, count):
    a = x * 2
    y = x * 3
    if count > 0:
        y = a
    return y + paddle.assign(x, output=a)


def overwriting(x, count):
    y = x + 1
    before, last = y * 2, x * 3
    y[:, 0] = 5.0
    for i in range(count):
        y[:, i % 3] = y[:, 0] + before[:, 1]
    if count > 1:
        paddle.assign(y * 3, last)
    return y, before, last


class Decoder(paddle.nn.Layer):
    """Greedy generation, with a cache that starts at one position and grows."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = paddle.nn.Embedding(7, 4), paddle.nn.Linear(4, 7)
        self.layer = paddle.nn.TransformerDecoderLayer(4, 2, 8)

    def forward(self, memory):
        batch, encoded = paddle.shape(memory)[0], self.layer.gen_cache(memory)[1]
        ids, going = paddle.full([batch, 1], 2, "int64"), paddle.full([batch, 1], True, "bool")
        keys, values = paddle.zeros([batch, 2, 1, 2]), paddle.zeros([batch, 2, 1, 2])
        length = paddle.full([1], 1, "int64")
        while length < 5 and paddle.any(going):
            cache = paddle.nn.MultiHeadAttention.Cache(keys, values), encoded
            states, grown = self.layer(self.embed(ids[:, -1:]), memory, None, None, cache)
            keys, values = grown[0].k, grown[0].v
            token = self.head(states[:, -1, :]).argmax(-1).unsqueeze(-1)
            ids, going = paddle.concat([ids, token], 1), paddle.logical_and(going, token != 7)
            length += 1
        return ids
