# A Hydra config. Each `_target_` is followed as source, and `${...}` is resolved.
# ledger: input=Bx3x32x32
width: 32
classes: 10

model:
  _target_: torch.nn.Sequential
  _args_:
    - _target_: torch.nn.Conv2d
      in_channels: 3
      out_channels: ${width}
      kernel_size: 3
    - _target_: torch.nn.ReLU
    - _target_: torch.nn.AdaptiveAvgPool2d
      output_size: 1
    - _target_: torch.nn.Flatten
    - _target_: torch.nn.Linear
      in_features: ${width}
      out_features: ${classes}
