import keras
from keras import layers, ops


def base():
    inputs = keras.Input((16, 16, 3))
    x = inputs
    for block, filters in enumerate((4, 8)):
        wide = layers.Conv2D(filters, 1, name=f"b{block}_wide")(x)
        deep = layers.Conv2D(filters, 3, padding="same", name=f"b{block}_deep")(x)
        deep = layers.BatchNormalization(name=f"b{block}_norm")(deep)
        deep = layers.Conv2D(filters, 3, padding="same", name=f"b{block}_deeper")(deep)
        x = layers.MaxPooling2D(name=f"b{block}_pool")(layers.add([wide, deep]))
    return keras.Model(inputs, x)


def headed(backbone):
    return keras.Sequential([backbone, layers.Flatten(), layers.Dense(3)])


def case_frozen_whole():
    backbone = base()
    backbone.trainable = False
    return headed(backbone)


def case_frozen_by_slice():
    backbone = base()
    for layer in backbone.layers[:9]:
        layer.trainable = False
    return headed(backbone)


def case_thawed_from_the_end():
    backbone = base()
    backbone.trainable = False
    for layer in backbone.layers[-4:]:
        layer.trainable = True
    return headed(backbone)


def case_frozen_by_name_and_type():
    model = headed(base())
    for layer in model.layers[0].layers:
        layer.trainable = layer.name.startswith("b1") and not isinstance(
            layer, layers.BatchNormalization
        )
    return model


def case_frozen_model_overrules_its_layers():
    model = base()
    model.trainable = False
    model.get_layer("b1_wide").trainable = True
    return model


def case_frozen_variable():
    model = base()
    model.get_layer(index=1).kernel.trainable = False
    return model


def case_cut_at_a_layer():
    backbone = base()
    x = layers.GlobalMaxPooling2D()(backbone.get_layer("b1_norm").output)
    return keras.Model(backbone.input, [layers.Dense(2)(x), backbone.layers[2].output])


def case_cut_from_the_middle():
    backbone = base()
    return keras.Model(backbone.get_layer("b0_pool").output, backbone.output)


def case_layers_moved_to_another_model():
    old = keras.Sequential([keras.Input((9,)), layers.Dense(7), layers.Dense(5), layers.Dense(3)])
    new = keras.Sequential([keras.Input((9,)), *old.layers[:-1], layers.Dense(4)])
    new.pop()
    new.add(layers.Dense(2))
    assert new.output_shape == (None, 2)
    return new


def case_shared_model_with_named_inputs():
    tower = headed(base())
    inputs = {
        "left": keras.Input((16, 16, 3), name="left"),
        "right": keras.Input((16, 16, 3), name="right"),
    }
    score = layers.Dot(axes=1)([tower(inputs["left"]), tower(inputs["right"])])
    return keras.Model(inputs, score)


def case_branch_that_reaches_no_output():
    inputs = keras.Input((4,))
    layers.Dense(100)(inputs)
    return keras.Model(inputs, layers.Dense(2)(inputs))


def case_clone():
    original = headed(base())
    inputs = keras.Input((16, 16, 3))
    twin = keras.models.clone_model(original)
    twin.name = "twin"
    return keras.Model(inputs, original(inputs) + twin(inputs))


def case_clone_with_other_layers():
    def swap(layer):
        return layers.PReLU(shared_axes=[1, 2]) if layer.name.endswith("norm") else layer

    return keras.models.clone_model(base(), clone_function=swap)


def case_growing_list_of_inputs():
    inputs = keras.Input((6, 6, 2))
    maps = [inputs, layers.Conv2D(3, 1)(inputs)]
    for _ in range(2):
        maps.append(layers.Conv2D(3, 1)(layers.concatenate(maps)))
    return keras.Sequential([keras.Model(inputs, maps[-1]), layers.Flatten()])


def case_squeeze_and_excite():
    inputs = keras.Input((6, 6, 8))
    weights = layers.Dense(8)(layers.GlobalAveragePooling2D()(inputs))
    return keras.Model(inputs, layers.Multiply()([inputs, weights]))


def case_lambda():
    inputs = keras.Input((6, 8))
    x = layers.Lambda(lambda t, n: t[:, 1:, :n], arguments={"n": 5})(inputs)
    left, right = layers.Lambda(lambda t: ops.split(t, [2], axis=-1))(x)
    x = layers.Lambda(lambda pair: ops.concatenate(pair, axis=2), output_shape=(5, 8))([right, x])
    return keras.Model(inputs, [layers.Dense(2)(x), left])


def case_operations():
    inputs = keras.Input((4, 6, 8))
    x = ops.pad(inputs, [[0, 0], [1, 2], [0, 1], [0, 0]])
    x = ops.image.resize(ops.repeat(x, 2, axis=-1), (6, 4))
    x = ops.moveaxis(ops.max_pool(x, 2), 1, -1)
    x = ops.stack(ops.unstack(x, axis=1), axis=-1)
    x = ops.squeeze(ops.mean(ops.expand_dims(x, 1), axis=(2,), keepdims=True), 1)
    return keras.Model(inputs, layers.Dense(3)(ops.where(x > 0, x, -x)[..., ::2]))


def case_encoder_and_decoder():
    source, target = keras.Input((7,), dtype="int32"), keras.Input((5,), dtype="int32")
    embed = layers.Embedding(20, 6)
    encoder = layers.Bidirectional(layers.LSTM(4, return_sequences=True, return_state=True))
    memory, *states = encoder(embed(source))
    state = [layers.concatenate(states[::2]), layers.concatenate(states[1::2])]
    x = layers.LSTM(8, return_sequences=True)(embed(target), initial_state=state)
    x = x + layers.Attention(use_scale=True)([x, memory]) + layers.AdditiveAttention()([x, memory])
    return keras.Model([source, target], layers.TimeDistributed(layers.Dense(20))(x))


def case_attention():
    query, memory = keras.Input((5, 6)), keras.Input((3, 4))
    attention = layers.MultiHeadAttention(2, 3, value_dim=5, output_shape=7)
    x, scores = attention(query=query, value=memory, return_attention_scores=True)
    x = layers.GroupQueryAttention(3, 4, 2, use_bias=False)(x, x)
    return keras.Model(
        [query, memory], [layers.EinsumDense("abc,cde->abde", (5, 2, 3), bias_axes="e")(x), scores]
    )


def case_video():
    frame = keras.Sequential([layers.Conv2D(3, 3), layers.MaxPooling2D()])
    return keras.Sequential(
        [
            keras.Input((4, 14, 14, 1)),
            layers.TimeDistributed(frame),
            layers.ConvLSTM2D(2, 3, return_sequences=True),
            layers.TimeDistributed(layers.Flatten()),
            layers.RNN(layers.GRUCell(5)),
            layers.RepeatVector(2),
        ]
    )


def case_bidirectional_copies_its_layer():
    lstm = layers.LSTM(3, return_sequences=True)
    both_ways = [layers.Bidirectional(lstm), layers.Bidirectional(lstm)]
    return keras.Sequential([keras.Input((5, 4)), *both_ways, lstm])


def case_conv_lstm_is_not_frozen_by_its_argument():
    return keras.Sequential([keras.Input((5, 6, 6, 2)), layers.ConvLSTM2D(3, 3, trainable=False)])


def case_sequential_frozen_by_position():
    return keras.Sequential([keras.Input((4,)), layers.Dense(2)], False)


def case_format_is_that_of_the_making():
    keras.config.set_image_data_format("channels_first")
    steps = [layers.Conv1D(2, 3), layers.UpSampling1D(2), layers.Cropping1D(1)]
    keras.config.set_image_data_format("channels_last")
    return keras.Sequential([keras.Input((6, 9)), *steps])


def case_identity_matrix():
    return keras.Sequential([keras.Input((1, 6)), layers.Lambda(lambda t: t * ops.identity(6))])


def case_preprocessing():
    augment = keras.Sequential(
        [layers.RandomFlip(), layers.RandomCrop(8, 6), layers.Rescaling(0.5)]
    )
    return keras.Sequential(
        [keras.Input((10, 10, 3)), augment, layers.SpectralNormalization(layers.Conv2D(4, 3))]
    )


def case_shared_layer_on_other_channels():
    conv = layers.Conv2D(4, 1)
    inputs = keras.Input((5, 5, 3))
    return keras.Model(inputs, conv(conv(inputs)))


def case_model_on_another_size():
    inputs = keras.Input((20, 20, 3))
    return keras.Model(inputs, base()(inputs))


def case_dense_on_open_sides():
    return keras.Sequential([keras.Input((None, None, 3)), layers.Flatten(), layers.Dense(2)])
