"""Each op, declared once.

`declaration` says how, with `steps` and `contract`. `families/` holds the declarations, `limits/` their contracts'
limits, and `shared/` what they have in common. `layouts` and `regions` say where bytes lie.
"""
