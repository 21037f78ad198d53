import keras
from keras import layers, ops


def on(model, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    model(inputs[0] if len(inputs) == 1 else inputs)
    return model


def around(layer, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs, layer(*inputs))


class Linear(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape):
        self.w = self.add_weight(shape=(input_shape[-1], self.units), name="w")
        self.b = self.add_weight((self.units,), "zeros")
        self.calls = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def call(self, inputs):
        return ops.matmul(inputs, self.w) + self.b


def case_own_weights():
    return keras.Sequential([keras.Input((7,)), Linear(5), Linear(3, trainable=False)])


class Residual(layers.Layer):
    def __init__(self, filters):
        super().__init__()
        self.filters = filters
        self.convs = []

    def build(self, shape):
        for _ in range(2):
            self.convs.append(layers.Conv2D(self.filters, 3, padding="same"))
        self.norms = {"first": layers.BatchNormalization()}
        self.shortcut = layers.Conv2D(self.filters, 1) if shape[-1] != self.filters else None

    def call(self, x, training=False):
        y = self.norms["first"](self.convs[0](x), training=training)
        return self.convs[1](y) + (self.shortcut(x) if self.shortcut else x)


class ResidualNet(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [Residual(filters) for filters in (4, 4, 8)]
        self.pool = layers.GlobalAveragePooling2D()
        self.auxiliary = layers.Dense(99)
        self.out = layers.Dense(3)
        self.tracker = keras.metrics.Mean()

    def call(self, x, training=None):
        for block in self.blocks:
            x = block(x)
        x = self.pool(x)
        return (self.out(x), self.auxiliary(x)) if training else self.out(x)


def case_layers_made_in_build():
    return on(ResidualNet(), (9, 9, 3))


class Gate(layers.Layer):
    def build(self, signal_shape, control_shape):
        self.mix = layers.Dense(signal_shape[-1])
        self.scale = self.add_weight(shape=control_shape[1:])

    def call(self, signal, control):
        return signal * self.mix(control * self.scale)[:, None, :]


def case_build_with_several_shapes():
    return around(Gate(), (5, 6), (3,))


class Standardised(layers.Conv2D):
    def build(self, input_shape):
        super().build(input_shape)
        self.gain = self.add_weight(shape=(self.kernel.shape[-1],))

    def call(self, inputs):
        return super().call(inputs) * self.gain


class Wide(layers.Dense):
    def __init__(self, units):
        super().__init__(units * 2, use_bias=False)


def case_subclasses_of_built_in_layers():
    return keras.Sequential([keras.Input((8, 8, 3)), Standardised(5, 3), layers.Flatten(), Wide(2)])


class Tied(layers.Layer):
    def __init__(self, dense):
        super().__init__()
        self.dense = dense

    def build(self, input_shape):
        self.bias = self.add_weight(shape=[self.dense.kernel.shape[0]])

    def call(self, x):
        return x @ ops.transpose(self.dense.kernel) + self.bias


def case_tied_weights():
    dense = layers.Dense(4)
    return keras.Sequential([keras.Input((9,)), dense, Tied(dense)])


class Patches(layers.Layer):
    def __init__(self, size, count, width):
        super().__init__()
        self.size, self.count = size, count
        self.project = layers.Dense(width)
        self.places = layers.Embedding(count, width)
        self.token = keras.Variable(ops.zeros((1, 1, width)))

    def call(self, images):
        batch = ops.shape(images)[0]
        patches = ops.nn.space_to_depth(images, self.size)
        patches = ops.reshape(patches, (batch, -1, patches.shape[-1]))
        x = self.project(patches) + self.places(ops.arange(self.count))
        return ops.concatenate([ops.tile(self.token, (batch, 1, 1)), x], axis=1)


class Attention(layers.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = layers.Dense(width * 3)

    def call(self, x):
        batch, tokens, width = ops.shape(x)
        parts = ops.split(self.qkv(x), 3, axis=-1)
        shape = (batch, tokens, self.heads, width // self.heads)
        q, k, v = (ops.transpose(ops.reshape(part, shape), (0, 2, 1, 3)) for part in parts)
        scores = ops.softmax(q @ ops.swapaxes(k, -1, -2) / ops.sqrt(ops.cast(width, "float32")))
        return ops.reshape(ops.einsum("bhqk,bhkd->bqhd", scores, v), (-1, tokens, width))


def case_vision_transformer():
    inputs = keras.Input((12, 12, 3))
    x = Attention(8, 2)(Patches(4, 9, 8)(inputs))
    return keras.Model(inputs, layers.Dense(5)(x[:, 0]))


class Graphed(keras.Model):
    def __init__(self, classes):
        inputs = keras.Input((6,))
        super().__init__(inputs=inputs, outputs=layers.Dense(classes)(inputs))


def case_subclass_of_a_graph():
    return Graphed(4)


class Pair(keras.Model):
    def __init__(self):
        super().__init__()
        self.tower = keras.Sequential([layers.Dense(8), layers.BatchNormalization()])

    def call(self, inputs):
        left, right = inputs
        return {"same": self.tower(left) - self.tower(right), "left": left}


def case_list_in_and_dict_out():
    return on(Pair(), (5,), (5,))


class Cell(layers.Layer):
    def __init__(self, units):
        super().__init__()
        self.state_size = self.output_size = units

    def build(self, shape):
        self.w = self.add_weight(shape=(shape[-1] + self.state_size, self.state_size))

    def call(self, inputs, states):
        output = ops.concatenate([inputs, states[0]], axis=1) @ self.w
        return output, [output]


def case_own_recurrent_cell():
    return around(layers.RNN(Cell(4)), (7, 3))
