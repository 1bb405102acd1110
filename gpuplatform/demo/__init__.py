"""The sample organisation of `up --demo`. Everything in it is generated, prices included."""
